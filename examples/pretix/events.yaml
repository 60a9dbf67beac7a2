# A room for each event of a pretix that needs one. Make them in the console, with names such as e/demo/concert.
keys_file: keys.json
admins:
  ops: {token_file: ops.token, role: owner}
  box-office: {token_file: box.token, role: steward}

room_templates:
  event: {capacity: 2, session: 30m} # a session lasts as long as pretix keeps a cart

routes:
  - name: buy
    match: {path: ["/{org}/{event}/**/cart/**", "/{org}/{event}/**/checkout/**"]}
    room: {name: "e/{org}/{event}", otherwise: false}
  - name: staff-and-payments
    match: {prefix: [/control, /api, /_stripe]}
    bypass: true
  - name: static
    match: {prefix: /static}
    cache: {ttl: 1h, strip_cookies: true}
  - name: order
    match: {path: "/{org}/{event}/order/**"}
    ends_session: {name: "e/{org}/{event}", otherwise: false}
  - name: event
    match: {path: ["/{org}/{event}/", "/{org}/{event}/*/", "/{org}/{event}/w/**"]}
    entrance: {name: "e/{org}/{event}", otherwise: false}
