# Paths start in the tree that deploy/dist.sh assembles for an archive.
name: gridnode
version: ${VERSION}
arch: ${ARCH}
section: database
priority: optional
maintainer: gridnode maintainers
homepage: https://github.com/gridnode/gridnode
license: Apache-2.0
description: |-
  data pipelines and jobs on a replicated grid
  One binary, with no database, broker or coordinator beside it.
depends: [passwd]
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: gridnode, dst: /usr/bin/gridnode, file_info: {mode: 0o755}}
  - {src: deploy/systemd/gridnode.service, dst: /usr/lib/systemd/system/gridnode.service}
  - {src: deploy/systemd/gridnode.yaml, dst: /etc/gridnode/gridnode.yaml, type: config|noreplace}
  - {src: deploy/systemd/gridnode.env, dst: /etc/gridnode/gridnode.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: completions/gridnode.bash, dst: /usr/share/bash-completion/completions/gridnode}
  - {src: completions/gridnode.zsh, dst: /usr/share/zsh/vendor-completions/_gridnode}
  - {src: completions/gridnode.fish, dst: /usr/share/fish/vendor_completions.d/gridnode.fish}
  - {src: examples, dst: /usr/share/gridnode/examples, type: tree}
  - {src: docs, dst: /usr/share/gridnode/docs, type: tree}
  - {src: deploy, dst: /usr/share/gridnode/deploy, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/gridnode/copyright}
scripts:
  postinstall: debian/postinst
  preremove: debian/prerm
  postremove: debian/postrm
