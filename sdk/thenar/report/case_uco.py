"""An export as a graph of the Cyber-investigation Analysis Standard Expression (CASE), in JSON-LD.

Files, hashes, the tool and the action have CASE's and UCO's own classes. They have none for a
biometric score, so each hand is an annotation of its file, with the export's columns as properties.
"""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from thenar import __version__
from thenar.calibration.compare import OPPOSITE_IS_WEAK, Subject
from thenar.gallery.results import Candidates, Clusters, StoredHand
from thenar.matching.blocks import Hands
from thenar.report import words
from thenar.report.originals import Original
from thenar.report.record import Record
from thenar.report.rows import Row
from thenar.support.text import printable

Node = dict[str, Any]

_UCO = "https://ontology.unifiedcyberontology.org/uco"
_CONTEXT = {
    "case-investigation": "https://ontology.caseontology.org/case/investigation/",
    "uco-action": f"{_UCO}/action/",
    "uco-core": f"{_UCO}/core/",
    "uco-identity": f"{_UCO}/identity/",
    "uco-observable": f"{_UCO}/observable/",
    "uco-tool": f"{_UCO}/tool/",
    "uco-types": f"{_UCO}/types/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "thenar": "urn:thenar:",
}
_HASH_METHODS = {"md5": "MD5", "sha1": "SHA1", "sha256": "SHA256"}
_HELD_BY_OTHER_NODES = {"source", "copies", "case", "exhibit", *_HASH_METHODS}


def search_graph(
    references: Sequence[Subject], found: Candidates, hits: list[Row], hands: Hands, record: Record
) -> bytes:
    """The JSON-LD of a search, from `rows.of_hits`."""
    graph = _CaseGraph()
    searched_for = []
    for reference in map(Original.of, references):
        path = os.path.abspath(reference.name) if reference.paths else None
        searched_for.append(graph.file(path, {"sha256": reference.template.source_sha256}))
    cautions = [words.NOT_A_VERDICT, *([OPPOSITE_IS_WEAK] if hands == "opposite" else [])]
    results = []
    for hit, row in zip(found, hits, strict=True):
        statement = (
            f"The {words.hand_text(hit.template)} here scores {hit.score:.3f} against a reference. "
            f"Strangers who score as high: {words.rate_text(hit.false_match_rate)}."
        )
        results.append(graph.hand(hit, row, [statement, *cautions]))
    summary = [words.searched_text(found), *found.warnings]
    facts = record.facts(references[0].template, hands)
    return graph.finished("Search for a hand", summary, facts, searched_for, results, record)


def cluster_graph(clusters: Clusters, members: list[Row], record: Record) -> bytes:
    """The JSON-LD of a gallery's groups, from `rows.of_members`."""
    graph = _CaseGraph()
    annotations = defaultdict(list)
    hands = [hand for cluster in clusters for hand in cluster]
    for hand, row in zip(hands, members, strict=True):
        statement = f"The {words.hand_text(hand.template)} here is in group {row['group']}."
        annotations[row["group"]].append(
            graph.hand(hand, row, [statement, words.A_GROUP_IS_A_LEAD])
        )
    groups = []
    for number, cluster in enumerate(clusters, 1):
        properties = {
            "uco-core:name": f"Group {number}",
            "uco-core:context": words.cluster_text(cluster),
            "uco-core:object": annotations[number],
        }
        groups.append(graph.add("uco-core:Grouping", properties))
    summary = [words.clustered_text(clusters), *clusters.warnings]
    template = hands[0].template if hands else None
    return graph.finished(
        "Grouping of hands", summary, record.facts(template, "same"), [], groups, record
    )


class _CaseGraph:
    """Each method adds nodes, and gives a reference that other nodes can hold."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._files: dict[tuple[str | None, str | None], Node] = {}

    def add(self, kind: str, properties: dict[str, Any]) -> Node:
        node = _node(kind, properties)
        self._nodes.append(node)
        return {"@id": node["@id"]}

    def file(self, path: str | None, hashes: dict[str, str | None]) -> Node:
        """One node for a file, however many hands it shows."""
        key = path, hashes["sha256"]
        if key not in self._files:
            self._files[key] = self.add(
                "uco-observable:File", {"uco-core:hasFacet": _facets(path, hashes)}
            )
        return self._files[key]

    def hand(self, hand: StoredHand, row: Row, statements: list[str]) -> Node:
        """An annotation of the hand's file and its copies."""
        hashes = {column: row[column] for column in _HASH_METHODS}
        properties: dict[str, Any] = {
            "uco-core:object": [self.file(path, hashes) for path in (hand.source, *hand.copies)],
            "uco-core:statement": " ".join(statements),
        }
        for column, value in row.items():
            if column not in _HELD_BY_OTHER_NODES:
                properties[f"thenar:{column}"] = value
        return self.add("uco-core:Annotation", properties)

    def finished(
        self,
        name: str,
        summary: list[str],
        facts: dict[str, str],
        inputs: list[Node],
        results: list[Node],
        record: Record,
    ) -> bytes:
        """Adds the action that gave the results, and the investigation that it was part of."""
        details = record.details
        tool = self.add(
            "uco-tool:AnalyticTool", {"uco-core:name": "Thenar", "uco-tool:version": __version__}
        )
        examiner = None
        if details.examiner:
            examiner = self.add("uco-identity:Person", {"uco-core:name": details.examiner})
        provenance = self.add(
            "case-investigation:ProvenanceRecord",
            {"case-investigation:exhibitNumber": details.exhibit, "uco-core:object": results},
        )
        self.add(
            "case-investigation:InvestigativeAction",
            {
                "uco-core:name": name,
                "uco-core:description": summary + [f"{k}: {v}" for k, v in facts.items()],
                "uco-action:endTime": {"@type": "xsd:dateTime", "@value": record.made.isoformat()},
                "uco-action:instrument": tool,
                "uco-action:performer": examiner,
                "uco-action:object": inputs,
                "uco-action:result": [provenance, *results],
            },
        )
        self.add(
            "case-investigation:Investigation",
            {
                "uco-core:name": details.case,
                "uco-core:description": details.notes,
                "uco-core:object": [{"@id": node["@id"]} for node in self._nodes],
            },
        )
        document = {"@context": _CONTEXT, "@graph": self._nodes}
        return json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"


def _facets(path: str | None, hashes: dict[str, str | None]) -> list[Node]:
    digests = []
    for column, value in hashes.items():
        if value:
            properties = {
                "uco-types:hashMethod": _HASH_METHODS[column],
                "uco-types:hashValue": {"@type": "xsd:hexBinary", "@value": value},
            }
            digests.append(_node("uco-types:Hash", properties))
    facets = [_node("uco-observable:ContentDataFacet", {"uco-observable:hash": digests})]
    if path:
        place = {"uco-observable:filePath": path, "uco-observable:fileName": os.path.basename(path)}
        facets.append(_node("uco-observable:FileFacet", place))
    return facets


def _node(kind: str, properties: dict[str, Any]) -> Node:
    """Properties with no value are left out."""
    node = {"@id": uuid.uuid4().urn, "@type": kind}
    for name, value in properties.items():
        if value not in (None, "", (), []):
            node[name] = _as_unicode(value)
    return node


def _as_unicode(value: Any) -> Any:
    """RDF holds only Unicode, which a file's name need not be."""
    if isinstance(value, list | tuple):
        return [_as_unicode(item) for item in value]
    if isinstance(value, str):
        return "\n".join(map(printable, value.split("\n")))
    return value
