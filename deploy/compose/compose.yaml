# Three nodes on one machine. docs/deploying.md has the steps.
name: gridnode

x-environment: &environment
  GRIDNODE_TOKEN: ${GRIDNODE_TOKEN:?put it in .env beside this file}
  GRIDNODE_CLUSTER_KEY: ${GRIDNODE_CLUSTER_KEY:?put it in .env beside this file}
  # No node founds a cluster by itself, so one that has lost its volume cannot start a second.
  GRIDNODE_JOIN: n1,n2,n3

x-node: &node
  image: gridnode
  pull_policy: never # `make image` builds it.
  # For GRIDNODE_SECRET_ variables, and any other setting.
  env_file: [{path: .env, required: false}]
  restart: unless-stopped
  # Running jobs get 20 s, and then the node waits until the others hold its data.
  stop_grace_period: 10m
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  n1:
    <<: *node
    environment: {<<: *environment, GRIDNODE_NAME: n1}
    ports: ["127.0.0.1:8420:8420"]
    volumes: ["n1:/data", "files:/files"]
  n2:
    <<: *node
    environment: {<<: *environment, GRIDNODE_NAME: n2}
    ports: ["127.0.0.1:8421:8420"]
    volumes: ["n2:/data", "files:/files"]
  n3:
    <<: *node
    environment: {<<: *environment, GRIDNODE_NAME: n3}
    ports: ["127.0.0.1:8422:8420"]
    volumes: ["n3:/data", "files:/files"]

volumes:
  n1:
  n2:
  n3:
  files:
