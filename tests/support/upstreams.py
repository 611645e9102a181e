"""Chat models and deciders on loopback, which remember everything that they were sent."""

import json
import select
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRIVATE_WORD = "diagnosis"  # what the scripted decider takes for private; no rule matches it
USAGE = {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}
TOOL_CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
TOOL_USE = {"type": "tool_use", "id": "t1", "name": "add", "input": {"a": 1}}


def oracle(body):
    """Answers any question: the option that the state names, or else the last."""
    text, answers = json.dumps(body["state"]), {}
    for key, question in body["questions"].items():
        if question["type"] == "noul":
            answers[key] = {"noul": 0.99}
        elif question["type"] == "score":
            answers[key] = {"score": len(question["criteria"]) - 1}
        else:
            options = list(question["criteria"])
            named = next((option for option in options if option in text), options[-1])
            answers[key] = {"choice": named, "confidence": 0.9}
    return {"model": "oracle-4b", "answers": answers, "usage": {"cost": 0.25}}


def decide(body):
    """Reads its answers off the request's words."""
    if body["model"] == "oracle":
        return oracle(body)
    text = json.dumps(body["state"])
    topic = "debugging" if "crash" in text else "chat"
    answers = {
        "primary_topic": {"choice": topic, "confidence": 1, "probabilities": {topic: 1}},
        "complexity": {"score": 3 if "hard" in text else 1 if "medium" in text else 0},
        "risk": {"score": 0},
        "private_data": {"noul": float(PRIVATE_WORD in text)},
        "answer_ok": {"noul": float("from cheap" not in text and "from local" not in text)},
    }
    return {"model": "scripted", "answers": answers, "usage": {"input_tokens": 1, "cost": 0}}


def openai_events(body, text):
    def event(**fields):
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        return f"data: {json.dumps(head | fields)}\n\n"

    deltas = [{"role": "assistant", "content": text}, {"content": "!"}]
    deltas += [{"tool_calls": [TOOL_CALL | {"index": 0}]}] * ("tools" in body)
    events = [event(choices=[{"index": 0, "delta": delta}]) for delta in deltas]
    return [*events, event(choices=[], usage=USAGE), "data: [DONE]\n\n"]


def anthropic_message(body, text):
    content = [{"type": "text", "text": text}] + [TOOL_USE] * ("tools" in body)
    usage = {"input_tokens": 1000, "output_tokens": 500}
    head = {"id": "1", "type": "message", "role": "assistant", "model": body["model"]}
    return head | {"content": content, "usage": usage}


def anthropic_events(body, text):
    whole = anthropic_message(body, text)
    start = whole | {"content": [], "usage": {"input_tokens": 1000, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(whole["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    ending = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 500}}
    events += [{"type": "message_delta", **ending}, {"type": "message_stop"}]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def completion(body, text):
    message = {"role": "assistant", "content": text}
    message |= {"tool_calls": [TOOL_CALL]} if "tools" in body else {}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return head | {"choices": [choice], "usage": USAGE, "novel_field": 7}


def response(body, text, name):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}
    usage = {"input_tokens": 1000, "output_tokens": 500, "total_tokens": 1500}
    head = {"id": name, "object": "response", "model": body["model"], "status": "completed"}
    return head | {"output": [message], "usage": usage}


def response_events(whole):
    events = [
        {"type": "response.created", "response": whole | {"output": [], "usage": None}},
        {"type": "response.output_text.delta", "delta": whole["output"][0]["content"][0]["text"]},
        {"type": "response.completed", "response": whole},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.bodies.append(body)
        server.headers.append(self.headers)
        fault = server.faults.get(body["model"]) or server.faults.get("*")
        text, anthropic = f"from {body['model']}", self.path.endswith("/messages")
        if fault == "hang":
            self._wait_for_release()
        if fault == "drop" or server.hung_up.is_set():
            self.close_connection = True
        elif isinstance(fault, int):
            self._reply(fault, {"error": {"message": "scripted"}})
        elif isinstance(fault, dict):  # the whole body of a 200
            self._reply(200, fault)
        elif isinstance(fault, list):  # the events of a stream
            self._stream(
                [e if isinstance(e, str) else f"data: {json.dumps(e)}\n\n" for e in fault], None
            )
        elif self.path.endswith("/responses"):
            whole = response(body, text, f"resp_{server.server_port}_{len(server.bodies)}")
            self._stream(response_events(whole), fault) if body.get("stream") else self._reply(
                200, whole
            )
        elif fault == "nonsense":
            self._reply(200, {"answers": {"private_data": {"noul": "no"}}})
        elif "questions" in body:
            self._reply(200, decide(body))
        elif body.get("stream"):
            self._stream((anthropic_events if anthropic else openai_events)(body, text), fault)
        else:
            self._reply(200, (anthropic_message if anthropic else completion)(body, text))

    def _reply(self, status, content):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Location", self.server.redirect_to)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events, fault):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for index, event in enumerate([*events, ""]):
            if index == 1 and fault == "pause":
                self._wait_for_release()
            if (index, fault) in (
                (0, "no first byte"),
                (1, "break"),
            ) or self.server.hung_up.is_set():
                self.close_connection = True
                return
            self.wfile.write(f"{len(event):x}\r\n{event}\r\n".encode())

    def _wait_for_release(self):
        deadline = time.monotonic() + 30
        while not self.server.release.is_set() and time.monotonic() < deadline:
            if select.select([self.connection], [], [], 0.01)[0]:
                self.server.hung_up.set()
                return

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.redirect_to = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.headers, self.faults = [], [], {}
        self.release, self.hung_up = threading.Event(), threading.Event()

    def saw(self, text):
        return text in json.dumps(self.bodies)

    @property
    def models(self):
        return [body["model"] for body in self.bodies if "questions" not in body]


@contextmanager
def upstream():
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()
