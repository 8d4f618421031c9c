"""Stands between the client and a server, as a workspace's gateway does: TLS, tokens, and lost streams."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import trustme
from pyspark.sql.connect.proto import ExecutePlanRequest, SparkConnectServiceStub


class Gateway(grpc.GenericRpcHandler):
    def __init__(self, upstream: int, authority: trustme.CA | None = None) -> None:
        self.headers: list[dict[str, str]] = []
        self.statements: list[str] = []
        self.token: str | None = None
        # Sees each statement, and returns the one to run.
        self.on_statement: Callable[[str], str] = lambda sql: sql
        # Given a method's name, says whether its stream breaks before the result is complete.
        self.breaks: Callable[[str], bool] = lambda method: False
        # Runs in the client's session before each of its statements.
        self.prelude: str | None = None
        self.upstream = grpc.insecure_channel(f"127.0.0.1:{upstream}", [("grpc.enable_http_proxy", 0)])
        self.server = grpc.server(ThreadPoolExecutor(32), [self])
        if authority:
            issued = authority.issue_cert("127.0.0.1")
            pair = issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes()
            self.port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            self.port = self.server.add_insecure_port("127.0.0.1:0")
        self.url = f"sc://127.0.0.1:{self.port}"

    def __enter__(self) -> "Gateway":
        self.server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop(0)

    def service(self, details: Any) -> Any:
        def forward(request: bytes, context: Any) -> Iterator[bytes]:
            headers, method = dict(details.invocation_metadata), details.method.rpartition("/")[2]
            self.headers.append(headers)
            if self.token and headers.get("authorization") != f"Bearer {self.token}":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, f"invalid: {headers.get('authorization')}")
            if method == "ExecutePlan":
                request = self.rewritten(request)
            try:
                for reply in self.upstream.unary_stream(details.method)(request):
                    yield reply
                    if self.breaks(method):
                        context.abort(grpc.StatusCode.UNAVAILABLE, "the gateway restarts")
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.unary_stream_rpc_method_handler(forward)

    def rewritten(self, encoded: bytes) -> bytes:
        request = ExecutePlanRequest.FromString(encoded)
        if self.prelude:
            first = ExecutePlanRequest(session_id=request.session_id, user_context=request.user_context)
            first.plan.command.sql_command.sql = self.prelude
            list(SparkConnectServiceStub(self.upstream).ExecutePlan(first))
        if sql := request.plan.root.sql.query:
            self.statements.append(sql)
            request.plan.root.sql.query = self.on_statement(sql)
        return bytes(request.SerializeToString())
