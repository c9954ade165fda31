blueprint:
  name: Do this for whoever spoke
  description: >-
    Runs when edge-vp recognises a member. The actions can use `{{ speaker }}` and `{{ source }}`.
    Not for locks: an event can be a recording, or forged.
  domain: automation
  input:
    node:
      name: Speaker event
      description: The edge-vp node's Speaker entity.
      selector:
        entity:
          filter: {integration: mqtt, domain: event}
    people:
      name: People
      description: Enrolled names. Leave it empty for everyone.
      default: []
      selector:
        text: {multiple: true}
    actions:
      name: Actions
      selector:
        action:

mode: queued
triggers:
  - trigger: state
    entity_id: !input node
    not_from: unavailable
    not_to: [unavailable, unknown]
variables:
  people: !input people
  speaker: "{{ trigger.to_state.attributes.speaker }}"
  source: "{{ trigger.to_state.attributes.source }}"
conditions:
  - "{{ trigger.from_state is not none and trigger.to_state.attributes.event_type == 'identified' }}"
  - "{{ as_datetime(trigger.to_state.attributes.expires_at) > now() }}"
  - "{{ not people or trigger.to_state.attributes.speaker in people }}"
actions: !input actions
