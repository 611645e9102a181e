openapi: 3.1.0
info:
  title: laya-sidecar
  version: "1"
  description: The open Laya decision models behind the Decisions API.
security: [{}, {apiKey: []}]
paths:
  /v1/systemone: &decisions
    post:
      summary: Answer typed questions about a state
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DecisionRequest"}
            example:
              state: I was charged twice.
              questions: {refund: {type: noul, instructions: "Is money asked for?"}}
      responses:
        "200":
          description: One answer for each question
          content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
        4XX: &refused {$ref: "#/components/responses/Error"}
        "503": *refused
  /api/v1/systemone: *decisions
  /api/alpha/decisions: *decisions
  /decisions: *decisions
  /v1/decisions:
    post:
      summary: The same, in OpenAI's shape if the questions are an array
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/OpenAIRequest"
                - $ref: "#/components/schemas/DecisionRequest"
      responses:
        "200":
          description: One answer for each question
          content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
        4XX: *refused
        "503": *refused
  /v1/models:
    get:
      summary: Model names, for TypeSafe's clients and OpenAI's
      responses:
        "200": &object {description: OK, content: {application/json: {schema: {type: object}}}}
        4XX: *refused
  /healthz:
    get:
      summary: Alive, with what is loaded and on which device
      responses: {"200": *object, 4XX: *refused, "503": *refused}
  /readyz:
    get:
      summary: 200 once loaded and warm
      responses: {"200": *object, 4XX: *refused, "503": *refused}
  /metrics:
    get:
      summary: Prometheus series
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
        4XX: *refused
  /openapi.json:
    get:
      summary: This document
      responses: {"200": *object, 4XX: *refused}
  /route:
    post:
      summary: Where a chat request would go, and why; no chat model is called
      requestBody: &chat
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Chat"}}}
      responses: {"200": *object, 4XX: *refused, "503": *refused}
  /v1/chat/completions:
    post:
      summary: OpenAI's chat protocol, routed
      requestBody: *chat
      responses: &relayed
        "200":
          description: The chosen model's reply, unchanged, with X-Router-* headers
          content: {application/json: {}, text/event-stream: {}}
        4XX: *refused
        5XX: *refused
  /v1/messages:
    post: {summary: "Anthropic's protocol, routed", requestBody: *chat, responses: *relayed}
  /v1/responses:
    post:
      summary: OpenAI's Responses protocol, routed
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}}
      responses: *relayed
  /v1/messages/count_tokens:
    post:
      summary: An estimate, made locally
      requestBody: *chat
      responses: {"200": *object, 4XX: *refused}
  /feedback:
    post:
      summary: Rate an answer
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, rating]
              properties: {id: {type: string}, rating: {enum: [good, bad]}, labels: {type: object}}
      responses: {"200": *object, 4XX: *refused}
  /stats:
    get:
      summary: What was decided, routed, spent, saved and kept local
      responses: {"200": *object, 4XX: *refused}
  /:
    get:
      summary: A page on which to try questions and routes
      responses: {"200": {description: OK, content: {text/html: {}}}, 4XX: *refused}
  /dashboard:
    get:
      summary: The same as a page
      responses: {"200": {description: OK, content: {text/html: {}}}, 4XX: *refused}
  /v1/filter:
    post:
      summary: Drop the fields of a tool result that a request does not need
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request, payload]
              properties:
                request: {type: string}
                payload: {}
                tool: {type: string}
                history: {type: [array, string]}
                tools: {type: array, items: {type: object}}
                keep: {type: array, items: {type: string}}
                threshold: {type: number, minimum: 0, maximum: 1}
                budget_ms: {type: number, minimum: 0, maximum: 600000}
                scorer: {enum: [auto, instant, laya, embedding, rules]}
                restore_with: {type: string}
      responses: {"200": *object, 4XX: *refused, "503": *refused}
  /v1/filter/restore:
    post:
      summary: Get dropped fields back
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [handle]
              properties:
                handle: {type: string}
                paths: {type: array, items: {type: string}}
      responses: {"200": *object, 4XX: *refused, "503": *refused}
  /v1/skills/select:
    post:
      summary: Pick the skills that a request needs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request, skills]
              properties:
                request: {type: string}
                threshold: {type: number, minimum: 0, maximum: 1}
                skills:
                  type: array
                  items:
                    type: object
                    required: [name, description]
                    properties: {name: {type: string}, description: {type: string}}
      responses: {"200": *object, 4XX: *refused, "503": *refused}
components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: Only if the sidecar was given a key}
  responses:
    Error:
      description: In the route's own shape, with `detail` or `error`
      content: {application/json: {schema: {type: object}}}
  schemas:
    Chat:
      type: object
      required: [messages]
      properties:
        model: {type: string, examples: [auto, private]}
        stream: {type: boolean}
        tools: {type: array}
        messages:
          type: array
          minItems: 1
          items:
            type: object
            required: [role]
            properties:
              role: {enum: [user, assistant, system, tool]}
              content: {type: [string, array, "null"]}
    Content: {type: [string, object, array]}
    Model: {type: [string, "null"], examples: [auto, instant, laya, laya-multilingual, jev-latest]}
    DecisionRequest:
      type: object
      required: [state, questions]
      properties:
        model: {$ref: "#/components/schemas/Model"}
        lang: {type: [string, "null"]}
        state: {$ref: "#/components/schemas/Content"}
        questions:
          type: object
          minProperties: 1
          maxProperties: 2000
          additionalProperties: {$ref: "#/components/schemas/Question"}
    Question:
      oneOf:
        - type: object
          required: [type, criteria]
          properties:
            type: {const: choice}
            instructions: &instructions {type: [string, object, array, "null"]}
            criteria:
              anyOf:
                - {type: object, minProperties: 1, maxProperties: 255}
                - type: array
                  minItems: 1
                  maxItems: 255
                  uniqueItems: true
                  items: {type: [string, number, boolean]}
        - type: object
          required: [type, criteria]
          properties:
            type: {const: score}
            instructions: *instructions
            criteria:
              {type: array, minItems: 1, maxItems: 255, items: {$ref: "#/components/schemas/Content"}}
        - type: object
          required: [type]
          properties:
            type: {const: noul}
            instructions: *instructions
            criteria: {type: [object, "null"], properties: {"true": {}, "false": {}}}
            labels:
              type: object
              required: ["true", "false"]
              properties: {"true": {type: string}, "false": {type: string}}
    OpenAIRequest:
      type: object
      required: [input, questions]
      properties:
        model: {$ref: "#/components/schemas/Model"}
        input:
          type: [string, array]
          items:
            type: object
            properties:
              role: {enum: [user, assistant, system, developer]}
              content: {type: [string, array]}
        questions:
          type: array
          minItems: 1
          maxItems: 2000
          items:
            type: object
            required: [type]
            properties:
              type: {enum: [predicate, choice, score]}
              name: {type: string}
              instructions: {type: [string, array]}
              choices:
                type: array
                items:
                  type: object
                  required: [value]
                  properties: {value: {type: [string, boolean]}, description: {type: string}}
              levels:
                type: array
                items:
                  type: object
                  required: [label]
                  properties: {label: {type: string}, description: {type: string}}
    Probability: {type: number, minimum: 0, maximum: 1}
    Answer:
      type: object
      required: [type]
      properties:
        type: {enum: [choice, score, noul, predicate]}
        choice: {type: [string, boolean]}
        score: {type: number, minimum: 0}
        noul: {$ref: "#/components/schemas/Probability"}
        probability: {$ref: "#/components/schemas/Probability"}
        confidence: {$ref: "#/components/schemas/Probability"}
        legend: {type: object}
        probabilities:
          type: [object, array]
          additionalProperties: {$ref: "#/components/schemas/Probability"}
    Decision:
      type: object
      required: [id, model, answers, routing, usage]
      properties:
        id: {type: string}
        model: {type: string}
        answers:
          description: By id, or in order for OpenAI's shape
          type: [object, array]
          additionalProperties: {$ref: "#/components/schemas/Answer"}
          items: {$ref: "#/components/schemas/Answer"}
        routing: {type: object}
        answered_by: {type: object, additionalProperties: {type: string}}
        escalation:
          type: object
          required: [provider, questions, status]
          properties:
            provider: {type: string}
            questions: {type: array, items: {type: string}}
            status: {enum: [answered, kept_local, failed]}
            reason: {type: [string, "null"]}
        usage:
          type: object
          required: [input_tokens, output_tokens, cost, inference_ms, truncated, truncation]
          properties:
            input_tokens: {type: integer}
            output_tokens: {const: 0}
            cost: {type: number, minimum: 0, description: 0 unless a question was escalated}
            inference_ms: {type: number}
            state_tokens: {type: integer}
            truncated: {type: boolean}
            truncation: {type: object}
