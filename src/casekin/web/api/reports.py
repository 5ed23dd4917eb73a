"""The evaluation and the audit. Each is worked out once for a state of the index."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from casekin.auditing import Audit
from casekin.web.api.parameters import Filters, MethodName, Parameters
from casekin.web.replies import Json, gives
from casekin.web.service import Served, Service

router = APIRouter(tags=["reports"])


class ReportWanted(Parameters):
    method: MethodName | None = None
    label_column: str | None = None
    where: Filters = []  # noqa: RUF012


class AuditWanted(ReportWanted):
    split: str | None = None


@router.get("/audit", **gives(Audit))
async def audit(service: Served, wanted: Annotated[AuditWanted, Query()]) -> Json:
    """Answers as `casekin audit --json` does."""
    return await _once(service, wanted, lambda: Json(service.index.audit(**wanted.model_dump())))


async def _once(service: Service, wanted: ReportWanted, work: Any) -> Any:
    return await service.reports.once((await run_in_threadpool(service.state), repr(wanted)), work)
