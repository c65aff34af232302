sink 4318
page
said 'sink got POST /v1/traces'
