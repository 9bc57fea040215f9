"""An OTLP receiver on loopback, built on the official schema.

It prints its ports, and when its input closes, everything that it received. Both are one line of JSON.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as messages
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as services

points = []


def plain(attributes):
    return {it.key: it.value.string_value for it in attributes}


def receive(request, transport):
    for batch in request.resource_metrics:
        for metric in (metric for scope in batch.scope_metrics for metric in scope.metrics):
            for point in metric.gauge.data_points:
                value = getattr(point, point.WhichOneof("value"))
                labels = {"resource": plain(batch.resource.attributes), **plain(point.attributes)}
                points.append({"transport": transport, "name": metric.name, "value": value, **labels})


class OverGrpc(services.MetricsServiceServicer):
    def Export(self, request, context):
        receive(request, "grpc")
        return messages.ExportMetricsServiceResponse()


class OverHttp(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/v1/metrics":
            return self.send_error(404)
        body, request = self.read_body(), messages.ExportMetricsServiceRequest()
        if self.headers["Content-Type"] == "application/json":
            receive(json_format.Parse(body, request), "http/json")
        else:
            receive(request.FromString(body), "http/protobuf")
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass


grpc_server = grpc.server(ThreadPoolExecutor(1))
services.add_MetricsServiceServicer_to_server(OverGrpc(), grpc_server)
grpc_port = grpc_server.add_insecure_port("127.0.0.1:0")
grpc_server.start()
http_server = ThreadingHTTPServer(("127.0.0.1", 0), OverHttp)
threading.Thread(target=http_server.serve_forever, daemon=True).start()

print(json.dumps({"grpc": grpc_port, "http": http_server.server_port}), flush=True)
sys.stdin.read()
print(json.dumps(points), flush=True)
grpc_server.stop(0)
