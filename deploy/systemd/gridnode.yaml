# Each flag of `gridnode serve --help` is a key here. Tokens and keys go in gridnode.env.
data-dir: /var/lib/gridnode/data
files-root: /var/lib/gridnode/files
secrets-dir: /etc/gridnode/secrets

# As it stands, this is a cluster of one node that only this machine can call.
# For several machines, enable these lines and those of gridnode.env before the first start.
# Then send `gridnode init` to one node, once.
#http: ":8420"
#gossip: ":7946"
#peer: ":7947"
#join: [grid1.internal, grid2.internal, grid3.internal]
# Longer than a reboot takes, so that one moves no data.
#repair-after: 3m
