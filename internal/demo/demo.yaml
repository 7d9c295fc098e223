# The demo: a relay, and behind it a second listener that plays the next hop.
data: ./data

sources:
  mail-in:
    type: smtp
    listen: {{.SMTP}}
    to: [next-hop]
  api:
    type: http
    listen: {{.API}}
    users:
      weir: {password: {file: ./data/api-password}}
    to: [next-hop]
  post-office:
    type: smtp
    listen: {{.NextHop}}
    to: [mailbox]

sinks:
  next-hop: {type: smtp, address: "{{.NextHop}}"}
  mailbox: {type: file, path: ./data/Maildir}
