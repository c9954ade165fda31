# A Home Assistant package: `script.open_front_door_by_voice` unlocks only on a signed grant.
# Put door_controller.py, the node's signing key and the lock's broker password in /config/edge-vp/.

shell_command:
  verify_front_door: >-
    python3 /config/edge-vp/door_controller.py front-door
    --key-file /config/edge-vp/signing-key
    --host 127.0.0.1 --port 1883
    --username front-door-lock --password-file /config/edge-vp/mqtt-password

script:
  open_front_door_by_voice:
    alias: Open the front door by voice
    mode: single
    sequence:
      - action: shell_command.verify_front_door
        response_variable: verdict
      # Home Assistant carries on after a command that failed. Without this step every denial would unlock.
      - condition: template
        value_template: "{{ verdict.returncode == 0 and verdict.stdout.startswith('open for ') }}"
      - action: lock.unlock
        target:
          entity_id: lock.front_door
