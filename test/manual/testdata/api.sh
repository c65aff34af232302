node
page
eventually prints '"succeeded"' gridnode feeds --json
eventually prints '"succeeded"' gridnode jobs --kind noop --json
