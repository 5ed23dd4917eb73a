"""Schemathesis sends what the OpenAPI schema allows and what it forbids, to our own server."""

import pytest
import schemathesis
from hypothesis import given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def described(awkward):
    server, _ = awkward
    # Always with the token, so that each request reaches its route.
    return schemathesis.openapi.from_dict(server.get("/openapi.json") | {"security": []})


def call(case, server):
    headers = {"Authorization": f"Bearer {server.token}"}
    return case.call_and_validate(
        base_url=server.address, headers=headers, checks=CHECKS, timeout=120
    )


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@settings(max_examples=100)
@given(data=strategies.data())
def test_any_request_gets_an_answer_that_the_schema_describes(described, awkward, mode, data):
    case = data.draw(described.as_strategy(generation_mode=mode))
    assert call(case, awkward[0]).status_code != 401


@pytest.mark.parametrize("path", ["/api/search", "/api/search/presented", "/api/map/places"])
def test_a_real_result_is_as_the_schema_describes(described, server, path):
    case = described[path]["GET"].Case(query={"image": 1, "method": "fmir", "areas": "true"})
    assert call(case, server).status_code == 200
