"""The four routing questions of system-one-router, word for word, since they are its protocol.

From github.com/mmornati/system-one-router (Apache-2.0), in the order in which it sends them.
"""

from typing import Any

QUESTIONS: dict[str, dict[str, Any]] = {
    "complexity": {
        "type": "score",
        "instructions": "How much reasoning capability does this request need?",
        "criteria": [
            "Trivial: one-liner or quick fact, no reasoning needed",
            "Simple: small self-contained task, a competent junior could do it",
            "Substantial: multi-step reasoning or debugging across several parts",
            "Hard: architectural, large-scope, or expert-level reasoning",
        ],
    },
    "primary_topic": {
        "type": "choice",
        "instructions": "What is the main kind of work this request asks for?",
        "criteria": {
            "architecture": "System design, trade-offs, planning larger technical changes.",
            "chat": "Small talk, quick factual questions, or simple how-to answers.",
            "code-gen": "Writing new code, functions, scripts, or features.",
            "code-review": "Reviewing existing code or a diff for quality, bugs, or style.",
            "data-sql": "Databases, SQL queries, schemas, migrations, data analysis.",
            "debugging": "Diagnosing an error, crash, failing test, or unexpected behaviour.",
            "docs": "Writing or updating documentation, READMEs, changelogs, comments.",
            "infra-devops": "CI/CD, Docker, Kubernetes, cloud, deployment, monitoring.",
            "security": "Vulnerabilities, secrets, auth, permissions, or attack surface.",
            "writing": "Non-code prose: emails, blog posts, meeting notes, summaries.",
        },
    },
    "private_data": {
        "type": "noul",
        "instructions": "Does the request contain secrets or personal/confidential data?",
        "criteria": {
            "false": "No sensitive data is present.",
            "true": "Contains credentials, keys, personal identifiers, salaries, "
            "customer PII, or confidential data.",
        },
    },
    "risk": {
        "type": "score",
        "instructions": "How costly would a wrong or low-quality answer be?",
        "criteria": [
            "Harmless: mistakes have no real consequence",
            "Moderate: a wrong answer could break code or waste time",
            "High: security, production outage, data loss, or legal exposure",
        ],
    },
}
