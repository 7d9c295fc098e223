# weir's starter set-up: take mail from this host and keep it in a Maildir.
# Check your changes with `weir check`. Every key is in docs/configuration.md.
data: ./data

sources:
  mail-in:
    type: smtp
    listen: 127.0.0.1:2525
    allow: [127.0.0.0/8]      # networks that may send without logging in
    to: [mailbox]
  api:
    type: http                # the JSON API under /v1/
    listen: 127.0.0.1:13013
    users:
      weir: {password: {file: ./data/api-password}}    # made at random
    to: [mailbox]

sinks:
  mailbox:
    type: file
    path: ./data/Maildir

  # To relay instead, describe the next hop here and name it under `to:` above.
  # next-hop:
  #   type: smtp
  #   address: smtp.example.com:587
  #   username: weir
  #   password: {env: SMTP_PASSWORD}
