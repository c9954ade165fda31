# Settings for `edge-vp run`. Only node and bundle are required; the commented lines show defaults or examples.
# Paths are relative to this file. docs/configuration.md describes every setting.

node: front-door                # topics are edge-vp/<node>/...
bundle: home.evp                # reloaded when the file is replaced, and on SIGHUP

# latency_budget_ms: 50         # from the end of the evidence to the event; 1500 with a network
# event_expiry_s: 5             # events and responses carry expires_at this far ahead
# status_interval_s: 10
# state_dir: .                  # where the lockout is kept; the service sets its own

audio:
  # name: porch                 # `source` in events; default: the node's name. Make `audio` a list for several.
  device: USB                   # part of the name; `edge-vp doctor` lists the names
  # rate: 48000                 # default: 16000, or else a rate that the device offers
  # channels: 6                 # how many to open
  # channel: 1                  # which one to listen to, counting from 1
  # sample_bits: 16             # 32 suits I2S microphones
  # url: rtsp://admin@doorbell.local:554/stream   # a camera's sound, in place of the five settings above
  # password_file: credentials/doorbell           # for the user in that URL
  # ca_file: doorbell.pem                         # for https or rtsps; default: the system's authorities
  # wait_at_start_s: 20         # then give up on a missing device; a service waits for ever
  # zeros_timeout_s: 10         # go offline after this much digital silence; 0 never does

# Makes the daemon a speech-to-text proxy for Home Assistant's voice satellites. `audio` can then be left out.
# wyoming:
  # upstream: tcp://127.0.0.1:10300   # the real speech-to-text service
  # listen: tcp://127.0.0.1:10350     # 0.0.0.0 opens it to the network, without authentication
  # name: assist                      # `source` in events
  # prefix_speaker: false             # puts the name before the text, for a language model
  # drop_unknown: false               # gives no text for a voice that is not recognised

# Remove this section to print events on standard output instead.
mqtt:
  host: 127.0.0.1
  port: 1883                    # 8883 is usual with TLS
  # username: front-door
  # password_file: credential:mqtt-password     # a path, or a systemd credential
  # signing_key_file: credential:signing-key    # adds an HMAC to events and responses
  # tls:                        # `tls: true` trusts the system's authorities
  #   ca_file: ca.pem
  #   certificate_file: front-door.pem
  #   key_file: front-door.key
  # allow_plain_text: false     # must be true to reach another host without TLS
  # home_assistant: true
  # discovery_prefix: homeassistant

# verify:
  # source: porch               # the only source that verify may use
  # timeout_s: 10               # for a request that gives none
  # attempts: 5                 # denials that lock one claim out
  # lockout_s: 30               # doubles with each further denial
  # max_lockout_s: 3600

# Keeps recordings of speech that matched nobody. Without this section no audio is stored.
# unrecognised:
  # folder: unrecognised
  # max_megabytes: 50
