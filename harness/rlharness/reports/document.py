"""What `rlharness report --json` prints: the report's conclusions, for a program to read."""

from collections.abc import Sequence

from rlharness.reports.changes import Comparison
from rlharness.reports.newest import Answer
from rlharness.reports.numbers import Group, Numbers
from rlharness.reports.report import Report


def as_data(report: Report, left_out: Sequence[str]) -> dict[str, object]:
    return {
        "summary": report.summary,
        "exit_code": report.exit_code,
        "warnings": [
            *filter(None, [report.incomplete, report.other_locks]),
            *(f"{of.name}, {text}" for of, text in report.warnings),
        ],
        "against": report.comparison and _comparison(report.comparison),
        "targets": [
            {"target": one.place, "extent": one.extent, "untried_locks": one.untried_locks}
            for one in report.coverage
        ],
        "recommendations": [
            _answer(place, there) for x in report.answers for place, there in x.by_place.items()
        ],
        "pass_rates": [
            {"stack": x.stack, "smoke": x.smoke, "target": x.place}
            | {"passed": x.passed, "total": x.total, "controls_passed": x.controls_passed}
            for x in report.rates
        ],
        "same_numbers": [_group(one, group) for one in report.numbers for group in one.groups],
        "left_out": list(left_out),
    }


def _comparison(comparison: Comparison) -> object:
    changes = [
        {
            "kind": change.kind,
            "name": change.name,
            "what": change.what,
            "cells": [
                {"stack": x.stack, "smoke": x.smoke, "target": x.place} for x in change.about
            ],
            "packages": change.moves,
        }
        for found in comparison.by_kind.values()
        for change in found
    ]
    return {"summary": comparison.summary, "changes": changes}


def _answer(place: str, answer: Answer) -> object:
    return {
        "agent": answer.subject,
        "framework": answer.framework,
        "target": place,
        "stack": answer.best and answer.best.stack,
        "why_none": None if answer.best else answer.why_none,
        "known_bad": [
            {"stack": x.stack, "smoke": x.smoke, "rule": x.deciding.rule} for x in answer.known_bad
        ],
    }


def _group(numbers: Numbers, group: Group) -> object:
    parting = group.parting
    return {
        "smoke": numbers.smoke,
        "target": group.cells[0].place,
        "stacks": [[cell.stack for cell in twins] for twins in group.twins],
        "parting": parting
        and {
            "from": parting.other.stack,
            "seed": parting.run.seed,
            "what": parting.reading.what,
            "values": [parting.reading.a, parting.reading.b],
            "command": parting.command,
        },
    }
