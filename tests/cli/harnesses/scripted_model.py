"""Runs a harness against a local mock model, which makes the tool calls in CALLS_JSON in order.
A null call ends the model's turn.

Usage, in a network namespace of its own: scripted_model.py CALLS_JSON PROGRAM ARGUMENT...
The last request, which holds the whole conversation, is saved in `LAST_REQUEST_PATH` if that is set.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT, SET_INTERFACE_FLAGS, INTERFACE_UP = 8099, 0x8914, 1
calls = json.loads(sys.argv[1])


def create_anthropic_events(call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{len(calls)}", "role": "assistant", "model": "m", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"t{len(calls)}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def create_google_events(call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def create_openai_events(call):
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Done."}],
    }
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"type": "function_call", "call_id": f"t{len(calls)}", "name": name}
        item.update(
            arguments=json.dumps(call[1]), **({"namespace": namespace} if namespace else {})
        )
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"m{len(calls)}"}},
    ]


class ModelRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request.get("tools") and (path := os.environ.get("LAST_REQUEST_PATH")):
            Path(path).write_text(json.dumps(request))
        create_events = (
            create_google_events
            if "contents" in request
            else create_anthropic_events
            if "messages" in request
            else create_openai_events
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        # A request without tools is internal to the harness, for example to generate a title.
        for event in create_events(calls.pop(0) if calls and request.get("tools") else None):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


with socket.socket() as control_socket:
    fcntl.ioctl(control_socket, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", INTERFACE_UP))
server = ThreadingHTTPServer(("127.0.0.1", PORT), ModelRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.run(sys.argv[2:]).returncode)
