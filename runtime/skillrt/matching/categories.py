"""Classifies a skill, a text or a list of file paths by the kind of work that it is about."""

import re
from collections.abc import Collection, Iterable

from .technologies import TECHNOLOGIES
from .words import COMMON, SOFTWARE, extract_list_terms, extract_terms

CATEGORIES = ("design", "backend", "frontend", "testing", "devops", "content", "security", "other")

# A word before the `|` is sufficient alone. A word after it needs a second one.
# On a tie the earlier category wins, so "API tests" is testing and "API docs" is content.
_CATEGORY_WORDS = {
    "testing": """test tdd bdd e2e qa flaky unittest teste testes prueba pruebas 测试 測試 テスト
        | coverage fixture mock assertion regression snapshot fuzz stub suite mutation""",
    "security": """security vulnerability xss csrf cve pentest penetration exploit encryption
        authentication authorization malware rbac sast seguranca seguridad securite sicherheit
        安全 漏洞 脆弱 認証 认证 セキュリティ
        | secret threat password login credential permission injection attack compliance sanitize
        harden privacy audit token""",
    "devops": """devops deploy ci infrastructure iac observability gitops sre containerize rollout
        despliegue deploiement 部署 运维 デプロイ
        | container pipeline release monitoring cluster cloud incident provision rollback staging
        alert hosting serverless cd uptime""",
    "content": """documentation readme blog copywriting seo changelog newsletter proofread tutorial
        marketing prose documentacao documentacion 文档 文章 翻译 翻訳 ドキュメント
        | article content copy post translate editorial tone headline grammar publish
        presentation slides social docstring""",
    "design": """ux wireframe mockup typography palette branding usability logo diseno デザイン
        | design brand color colour visual prototype icon layout font theme illustration ui""",
    "frontend": """frontend ui accessibility responsive stylesheet dom jsx tsx 前端 フロントエンド
        | component page browser form button layout screen modal widget render animation dashboard
        mobile website web navigation""",
    "backend": """backend api endpoint database orm microservice webhook middleware crud
        后端 数据 データベース バックエンド
        | server schema migration query queue cache route service rest transaction table worker
        ledger payment billing handler""",
}
_SUFFICIENT_WEIGHT = 2.0
_EVIDENCE: dict[str, list[tuple[str, float]]] = {
    term: [(category, _SUFFICIENT_WEIGHT)]
    for term, (_, category, _) in TECHNOLOGIES.items()
    if category
}
for _category, _text in _CATEGORY_WORDS.items():
    for _words, _weight in zip(_text.split("|"), (_SUFFICIENT_WEIGHT, 1.0), strict=True):
        for _term in set(extract_list_terms(_words)):
            _EVIDENCE.setdefault(_term, []).append((_category, _weight))

# The first pattern that matches a path decides, so an endpoint's test file is `testing`.
_PATH_PATTERNS = {
    "testing": r"(^|[/._-])(tests?|e2e|conftest|cypress|playwright|jest|vitest)([/._-]|$)"
    r"|(^|/)spec/|[._]spec\.",
    "devops": r"(^|/)(\.github/workflows|\.circleci|\.ci|k8s|kubernetes|helm|terraform|ansible"
    r"|infra|deploy(ments?)?)/|dockerfile|(^|/)(docker-)?compose\.|jenkinsfile"
    r"|\.gitlab-ci|\.(tf|tfvars)$",
    "content": r"\.(mdx?|rst|adoc|po)$|(^|/)(docs?|content|blog|locales?)/",
    "design": r"\.(fig|sketch|svg|psd)$|(^|/)(design|mockups?|wireframes?)/|design-tokens",
    "frontend": r"\.([jt]sx|vue|svelte|astro|s?css|sass|less|html?)$"
    r"|(^|/)(frontend|components|ui|styles|hooks(?=/use)|pages(?!/api/))/",
    "backend": r"\.(sql|prisma|proto|graphql)$|(^|[/._-])(api|backend|server|routes?|routers?"
    r"|models?|controllers?|handlers?|services?|migrations?|db|database|endpoints?|middleware)"
    r"([/._-]|$)",
}
_SECURITY_PATH = r"(^|[/._-])(o?auth[nz]?|authentication|security|login|permissions?)([/._-]|$)"


def filter_category_terms(category: str, terms: Iterable[str]) -> set[str]:
    """Return the `terms` that are evidence for `category`."""
    return {t for t in terms if any(name == category for name, _ in _EVIDENCE.get(t, ()))}


def list_hinted_categories(terms: Iterable[str]) -> list[str]:
    """Return the categories for which `terms` hold any evidence, sorted by name."""
    return sorted({category for term in terms for category, _ in _EVIDENCE.get(term, ())})


def get_term_categories(terms: Iterable[str], name_terms: Iterable[str] = ()) -> list[str]:
    """Return the sufficiently evidenced categories, strongest first. `name_terms` count twice."""
    totals = dict.fromkeys(_CATEGORY_WORDS, 0.0)
    for term, emphasis in (dict.fromkeys(terms, 1) | dict.fromkeys(name_terms, 2)).items():
        for category, weight in _EVIDENCE.get(term, ()):
            totals[category] += weight * emphasis
    return sorted((c for c in totals if totals[c] >= _SUFFICIENT_WEIGHT), key=lambda c: -totals[c])


def is_technical(terms: Collection[str]) -> bool:
    """Whether `terms` are about software development."""
    has_technical_term = any(
        term[0] == "=" or (term in SOFTWARE and term not in COMMON) for term in terms
    )
    return has_technical_term or bool(get_term_categories(terms))


def get_categories(text: str) -> list[str]:
    """Return the categories for which `text` holds sufficient evidence, strongest first."""
    return get_term_categories(extract_terms(text))


def get_path_categories(paths: Iterable[str]) -> list[str]:
    """Return the categories of `paths`, by name alone. The one with the most files is first."""
    categories = []
    for raw_path in paths:
        path = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", raw_path.strip()).replace("\\", "/").lower()
        categories += [
            category for category, pattern in _PATH_PATTERNS.items() if re.search(pattern, path)
        ][:1]
        if re.search(_SECURITY_PATH, path):
            categories.append("security")
    return sorted(dict.fromkeys(categories), key=lambda category: -categories.count(category))
