# The job's host is made up, so only its acceptance is seen.
node
page
prints 'customer-7' gridnode jobs --kind http --json
