asyncapi: 3.0.0
info:
  title: biasbreaker
  version: '1'
  description: What a worker receives and sends. Made by `python -m infra.schemas`.
  license:
    name: MIT
defaultContentType: application/json
servers:
  local:
    host: 127.0.0.1:9092
    protocol: kafka
channels:
  outputs:
    address: '{prefix}.outputs'
    description: 'Events, each at most 8,000,000 bytes. All of a run''s events must go to one partition: key them
      by run id, with the murmur2 partitioner.'
    parameters:
      prefix:
        default: biasbreaker
    messages:
      start:
        summary: Opens a run and fixes its graph and policy. Answered only if it is rejected.
        payload:
          $ref: ./schemas/start.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
      output:
        summary: A node's held output, more draws for it, or a repair of it. Gets exactly one decision.
        payload:
          $ref: ./schemas/output.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
        correlationId:
          location: $message.payload#/event_id
      blind:
        summary: Puts outputs of a blind run on record. Each new one gets a `promote`, for which nobody need wait.
        payload:
          $ref: ./schemas/blind.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
      review:
        summary: A person's verdict on an escalated output. Gets exactly one decision.
        payload:
          $ref: ./schemas/review.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
        correlationId:
          location: $message.payload#/event_id
      twin_run:
        summary: The whole pipeline on a null and a twin input. Answered only if it is rejected.
        payload:
          $ref: ./schemas/twin_run.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
        correlationId:
          location: $message.payload#/event_id
      end:
        summary: Closes a run. Answered only if it is rejected.
        payload:
          $ref: ./schemas/end.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
      erase:
        summary: Removes a run's payloads from quarantine, and keeps out later ones. Answered only if it is rejected.
        payload:
          $ref: ./schemas/erase.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
      circuit:
        summary: Opens or resets a node's circuit. Answered only if it is rejected.
        payload:
          $ref: ./schemas/circuit.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
  control:
    address: '{prefix}.control'
    description: Decisions, on the same partition number as their events. Read with `read_committed`.
    parameters:
      prefix:
        default: biasbreaker
    messages:
      decision:
        summary: The one answer to an event. It never holds a payload.
        payload:
          $ref: ./schemas/decision.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
        correlationId:
          location: $message.payload#/event_id
  quarantine:
    address: '{prefix}.quarantine'
    description: Incidents and frozen payloads. A null value erases its key. Read with `read_committed`.
    parameters:
      prefix:
        default: biasbreaker
    messages:
      incident:
        summary: A frozen output and what has become of it.
        payload:
          $ref: ./schemas/incident.json
        bindings:
          kafka:
            key:
              type: string
              description: The JSON list [run_id, event_id, kind].
      held:
        summary: A frozen payload, a reviewer's replacement for it, or the start of a rejected message.
        payload:
          $ref: ./schemas/held.json
        bindings:
          kafka:
            key:
              type: string
              description: The JSON list [run_id, event_id, kind].
  cases:
    address: '{prefix}.cases'
    description: Links from runs to cases. A null value erases its key. Read with `read_committed`.
    parameters:
      prefix:
        default: biasbreaker
    messages:
      case:
        summary: Links a run to the user's own id for the person. It is kept here so that it can be erased.
        payload:
          $ref: ./schemas/case.json
        bindings:
          kafka:
            key:
              type: string
              description: The run id, in UTF-8.
        correlationId:
          location: $message.payload#/event_id
operations:
  decide:
    action: receive
    summary: Each output and `review` gets one decision; other events only a `reject`.
    channel:
      $ref: '#/channels/outputs'
    reply:
      channel:
        $ref: '#/channels/control'
  quarantine:
    action: send
    summary: What is frozen, for reviewers.
    channel:
      $ref: '#/channels/quarantine'
