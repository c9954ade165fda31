blueprint:
  name: Do this for whoever said it
  description: >-
    Runs when a sentence is said to a voice satellite whose speech-to-text is edge-vp. The actions can use
    `{{ speaker }}`. Not for locks: a command can be a recording.
  domain: automation
  input:
    node:
      name: Speaker event
      description: The edge-vp node's Speaker entity.
      selector:
        entity:
          filter: {integration: mqtt, domain: event}
    sentences:
      name: Sentences
      description: Such as "play my music".
      selector:
        text: {multiple: true}
    actions:
      name: Actions for a member
      selector:
        action:
    otherwise:
      name: Actions for anyone else
      default:
        - set_conversation_response: I did not recognise your voice.
      selector:
        action:
    source:
      name: Source
      description: The node's wyoming.name.
      default: assist
      selector:
        text:

mode: parallel
triggers:
  - trigger: conversation
    command: !input sentences
variables:
  node: !input node
  source: !input source
actions:
  # The event is sent just before the text, so an older one belongs to another command. A busy system reads it late.
  - wait_template: >-
      {{ has_value(node) and is_state_attr(node, 'source', source)
         and now() - as_datetime(states(node)) < timedelta(seconds=2) }}
    timeout: 1
  - variables:
      recognised: "{{ wait.completed and is_state_attr(node, 'event_type', 'identified') }}"
      speaker: "{{ state_attr(node, 'speaker') if recognised else none }}"
  - if: "{{ recognised }}"
    then: !input actions
    else: !input otherwise
