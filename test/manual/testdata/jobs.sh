node
sink 9000
page
eventually said 'sink got POST /invoices .*customer.*42'
