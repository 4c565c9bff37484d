project: demo
instance: local
tables:
  users:
    splits: [m]
    families:
      profile:
        gc: {max_versions: 2}
      events:
        gc:
          union:
            - max_age: 7d
            - max_versions: 10
      visits: {aggregate: sum}
    rows:
      - key: 007
        cells:
          profile:
            name: Zoë 🎲
            price: 1.10
            active: no
            born: 2001-02-03
            logins: {int64: -2}
          events:
            login:
              - {text: first, age: 2d}
              - {text: second, age: 1h}
          visits:
            total: 41
      - key: {hex: 00ff}
        cells:
          profile:
            - {qualifier: {base64: /g==}, text: "", timestamp: 2026-01-02T03:04:05.006Z}
  ticks:
    granularity: micros
    families:
      t:
    rows:
      - key: a
        cells:
          t:
            q: {text: v, timestamp_micros: 1001}
