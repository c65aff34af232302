# Lists the repositories of a GitHub-style API, and starts a feed of github-issues.yaml for each.
#   gridnode fake &
#   gridnode run examples/github.yaml
name: github

params:
  api: {default: "http://127.0.0.1:8419"}
  org: {default: acme}

# Without paginate, the Link header is followed.
source:
  http:
    url: ${params.api}/github/orgs/${params.org}/repos
    query: {per_page: 5}
    rate_limit: 50/s

steps:
  - filter: not archived

targets:
  - feed:
      pipeline: github-issues
      params: {api: params.api, org: owner.login, repo: name}
      max_parallel: 4

# The children's requests count against this too.
limits: {max_requests: 500}
