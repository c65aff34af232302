# Reads the issues of one repository. github.yaml starts a feed of it for each.
name: github-issues

params:
  api: {default: "http://127.0.0.1:8419"}
  org: {default: acme}
  repo: {required: true}

source:
  http:
    url: ${params.api}/github/repos/${params.org}/${params.repo}/issues
    query: {state: all, per_page: 50}
    # All feeds that call this host share the limit.
    rate_limit: 50/s
    on_response:
      - when: status == 403 && headers["x-ratelimit-remaining"] == "0"
        do: wait
        until: headers["x-ratelimit-reset"]

steps:
  # The API lists pull requests among the issues.
  - filter: pull_request == null
  - set:
      author: user.login
      labels: join(map(labels, .name), ", ")
  - select: [number, title, state, author, labels]

targets:
  - file: {path: "out/issues/${params.org}/${params.repo}.csv"}
