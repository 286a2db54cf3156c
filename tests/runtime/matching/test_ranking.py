import pytest
import yaml

from skillc.index import create_tables
from skillrt.base.errors import SkillError
from skillrt.matching.calibration import RELEVANCE
from skillrt.matching.categories import get_categories, get_path_categories
from skillrt.matching.project import Project, match_project
from skillrt.matching.task import MIN_HIGH, match_task, rank_candidates
from skillrt.matching.words import extract_terms
from support import ROOT

CASES = yaml.safe_load((ROOT / "benchmarks/data/matching.yaml").read_text(encoding="utf-8"))
SKILLS = CASES["skills"] | {
    "cv": "Rédige un résumé de carrière",
    "qianyi": "生成数据库迁移脚本",
    "rebyu": "プルリクエストのコードレビューを行います",
}


def create_library(skills):
    return create_tables([{"name": name, "description": text} for name, text in skills.items()])


TABLES = create_library(SKILLS)
WORKFLOWS = yaml.safe_load((ROOT / "benchmarks/data/workflow_tasks.yaml").read_bytes())
WORKFLOW_TABLES = create_library(
    {name: skill["description"] for name, skill in WORKFLOWS["skills"].items()}
)


def get_confidences(tables=TABLES, **parts):
    return {match["name"]: match["confidence"] for match in match_project(tables, Project(**parts))}


def get_high_names(tables=TABLES, **parts):
    return {
        name
        for name, confidence in get_confidences(tables, **parts).items()
        if confidence == "HIGH"
    }


@pytest.mark.parametrize(
    ("text", "technologies"),
    [
        ("Google, good, cargo and Django", "django"),
        ("A service written in Go.", "go"),
        ("write go tests", "go"),
        ("Go through the API and go on to the tests", ""),
        ("A Go-to-market plan for the API", ""),
        ("C++17, C#, and C", "c++ c# c"),
        ("vitamin C and R&D", ""),
        ("Port it to .NET 8", ".net"),
        ("net income at example.net", ""),
        ("JavaScript", "javascript"),
        ("NextJS, next.js", "nextjs nextjs"),
        ("Next, react to the review", ""),
        ("React Native", "reactnative"),
        ("K8S and Postgres and python3", "kubernetes postgresql python"),
        ("remove the rust from a pan", ""),
        ("用Go和C#写.NET服务", "go c# .net"),
        ("Ｒｅａｃｔ", "react"),
    ],
)
def test_technologies_are_whole_words_in_context(text, technologies):
    actual = [term[1:].replace(" ", "") for term in extract_terms(text) if term[0] == "="]
    assert actual == technologies.split()


@pytest.mark.parametrize(
    ("task", "name", "quoted"),
    [
        ("the orders query is slow on Postgres", "postgres-tuning", '"Postgres"'),
        ("a pod restarts in kubernetes", "k8s-deploy", '"kubernetes"'),
        ("replace raw pointers in the cpp parser", "modern-cpp", '"cpp"'),
        ("resizing images", "image-resize", '"resizing"'),
        ("summarize the meeting transcript", "meeting-notes", '"summarize"'),
        ("mon resume de carriere", "cv", '"resume"'),
        ("mon re\u0301sume\u0301 de carrière", "cv", '"résumé"'),
        ("请帮我做数据库迁移", "qianyi", '"数据库迁移"'),
        ("この変更をレビューして", "rebyu", '"レビュー"'),
    ],
)
def test_task_finds_its_skill_and_quotes_the_words(task, name, quoted):
    best_match = match_task(TABLES, task)[0]
    assert best_match["name"] == name
    assert quoted in best_match["reason"]


@pytest.mark.parametrize(
    "task",
    [
        "",
        "the and of",
        "please help me create a new project file",
        "Bake a sourdough loaf",
        "I need to go to the store and buy milk",
        "Plan a birthday party for a six year old",
        "今天天气怎么样",
    ],
)
def test_unrelated_task_gets_no_match(task):
    assert match_task(TABLES, task) == []


def test_task_is_high_only_for_its_own_stack():
    actual = match_task(TABLES, "validate forms in React components with hooks", 20)
    assert [match["name"] for match in actual if match["confidence"] == "HIGH"] == [
        "react-patterns"
    ]
    assert "another stack" in next(
        match["reason"] for match in actual if match["name"] == "angular-forms"
    )
    assert "HIGH" not in {match["confidence"] for match in match_task(TABLES, "test it")}


def test_skill_is_found_by_its_name_however_common_the_words():
    tables = create_library(
        {"explain": "", "code-review": "", "loop": "Add a feature, with tests first"}
    )
    expected = {
        "code review please": [("code-review", "HIGH")],
        "explain this": [("explain", "HIGH")],
        "add a feature test first": [("loop", "HIGH")],
    }
    actual = {
        task: [(match["name"], match["confidence"]) for match in match_task(tables, task)]
        for task in expected
    }
    assert actual == expected


def test_task_without_a_shared_word_finds_its_skill_by_meaning():
    tables = create_library({"garage": "Service an automobile", "bakery": "Bake bread"})
    [actual] = match_task(tables, "my vehicle")
    assert (actual["name"], actual["reason"]) == ("garage", 'is close in meaning to "my vehicle"')


def test_long_task_weights_its_opening_above_its_end():
    tables = create_library({"tides": "Predict tides", "orbits": "Predict orbits"})
    filler = " ".join(f"filler{number}x" for number in range(40))
    for first, last in (("tides", "orbits"), ("orbits", "tides")):
        assert rank_candidates(tables, f"{first} {filler} {last}", 1)[0].skill["name"] == first


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("the checkout test started failing, figure out why", "root-cause-debugging"),
        ("look over my diff before I push", "change-review"),
    ],
)
def test_developers_request_finds_its_workflow(task, name):
    best_match = match_task(WORKFLOW_TABLES, task)[0]
    assert best_match["name"] == name and best_match["confidence"] != "LOW"


def test_high_is_precise_on_labelled_tasks_and_rare_in_conversation():
    def list_high_names(task):
        return [
            match["name"]
            for match in match_task(WORKFLOW_TABLES, task)
            if match["confidence"] == "HIGH"
        ]

    skills = WORKFLOWS["skills"]
    results = [(name, list_high_names(task)) for name in skills for task in skills[name]["tasks"]]
    correct_count = sum(names == [name] for name, names in results)
    assert correct_count >= 0.95 * sum(bool(names) for _, names in results)
    assert correct_count >= 0.4 * len(results)
    assert len([*filter(list_high_names, WORKFLOWS["conversation"])]) <= 1


def test_similar_skill_lowers_the_confidence():
    task, skills = "make the photos smaller", {"bakery": "Bake bread", "garage": "Repair cars"}
    skills["thumbnails"] = "Resize and compress photos"
    probabilities = [
        rank_candidates(create_library(library), task, 1)[0].estimate_probability(RELEVANCE)
        for library in (skills, skills | {"garage": "Resize and crop photos"})
    ]
    assert probabilities[0] > probabilities[1] + 0.1


def test_duplicate_skill_does_not_lower_the_confidence():
    tables = create_library(SKILLS | {"plugin:load-testing": SKILLS["load-testing"]})
    task = "will it hold up under heavy traffic"
    expected = rank_candidates(TABLES, task, 1)[0].estimate_probability(RELEVANCE)
    actual = [each.estimate_probability(RELEVANCE) for each in rank_candidates(tables, task, 2)]
    assert actual == pytest.approx([expected, expected], abs=0.1)


PRODUCT_SKILLS = {"acme-debug": "Debug a failing test in Acme, and find the cause of a bug"}


@pytest.mark.parametrize(
    ("task", "name"),
    [("debug the failing test", "general-debug"), ("debug the failing acme test", "acme-debug")],
)
def test_product_skill_ranks_first_only_if_the_task_names_the_product(task, name):
    general = {"general-debug": "Debug a failing test in any program, and find the cause of a bug"}
    assert match_task(create_library(PRODUCT_SKILLS | general), task)[0]["name"] == name


@pytest.mark.parametrize(
    ("task", "confidence"),
    [("debug the failing test", "MEDIUM"), ("debug the failing acme test", "HIGH")],
)
def test_product_skill_is_high_only_if_the_task_names_the_product(task, confidence):
    tables = create_library(PRODUCT_SKILLS | {"docker": "Build images", "css": "Style a page"})
    [candidate] = rank_candidates(tables, task, 1)
    assert candidate.estimate_probability(RELEVANCE) >= MIN_HIGH
    assert candidate.get_confidence() == confidence


def test_past_tense_lowers_the_confidence():
    request, remark = (
        rank_candidates(WORKFLOW_TABLES, task, 1)[0].estimate_probability(RELEVANCE)
        for task in ("review the patch", "the patch was reviewed")
    )
    assert request > remark + 0.1


def test_skill_that_shares_no_word_is_found_in_a_large_library():
    skills = {f"tool{index}x": f"Handle subject{index}x" for index in range(500)}
    tables = create_library(skills | {"garage": "Service an automobile"})
    assert rank_candidates(tables, "my vehicle", 1)[0].skill["name"] == "garage"


def test_task_past_the_limit_is_refused():
    with pytest.raises(SkillError, match="200,000"):
        match_task(TABLES, "x" * 200_001)


@pytest.mark.parametrize("case", CASES["tuning"]["projects"], ids=lambda case: case["stack"][0])
def test_high_is_for_the_projects_own_stack(case):
    actual = get_high_names(**{part: case[part] for part in Project._fields if part in case})
    assert actual - {*case.get("fair", ())} == {*case["high"]}


def test_confidence_determines_priority():
    project = Project(["React"], goals=["Users have auth"], phases=["Write the tests"])
    actual = {match["name"]: match for match in match_project(TABLES, project)}
    expected = ("react-patterns", "flaky-tests", "security-review")
    assert [
        (actual[name]["confidence"], actual[name]["priority"], actual[name]["category"])
        for name in expected
    ] == [
        ("HIGH", "required", "frontend"),
        ("MEDIUM", "recommended", "testing"),
        ("LOW", "optional", "security"),
    ]
    assert actual["react-patterns"]["reason"] == 'matches "React" in the stack'
    assert not {"vue-composables", "pytest-fixtures"} & actual.keys()


def test_excluded_technology_is_not_suggested():
    actual = get_confidences(
        stack=["Postgres (not MySQL)"],
        goals=["Cache without Redis.", "Perhaps GraphQL later, and an API now."],
        out_of_scope=["GraphQL", "Load testing", "Sharding Postgres"],
    )
    assert actual["postgres-tuning"] == "HIGH"
    assert not {"mysql-replication", "graphql-schema", "load-testing"} & actual.keys()
    assert actual.get("redis-caching") in (None, "LOW")


def test_dependency_name_does_not_match_the_english_word():
    tables = create_library(
        {
            "rich-text": "Edit rich text",
            "pull-requests": "Review pull requests and feature requests",
            "next-steps": "Decide what to do next",
            "dramatiq-actors": "Write background actors",
            "games": "Build scenes with Phaser",
        }
    )
    packages = ["rich", "requests", "next", "dramatiq"]
    assert get_high_names(tables, stack=["Phaser 3"], dependencies=packages) == {
        "dramatiq-actors",
        "games",
    }


def test_language_is_high_only_as_the_subject():
    skills = {"tidy": "Format Go source files", "atlas": "A Go library for maps"}
    skills |= {"genes": "Align genomes and call variants in Go", "gcp": "Manage Google Cloud"}
    assert get_high_names(create_library(skills), stack=["Go 1.22"]) == {"tidy"}


def test_high_stays_rare_in_a_large_library():
    skills = {f"tool{index}x": f"Python library for subject{index}x" for index in range(300)}
    skills |= {f"python-{word}": "For Python" for word in "pro expert style review tests".split()}
    actual = get_confidences(create_library(skills), stack=["Python"])
    assert len(actual) < 40
    assert [name[:7] for name in actual if actual[name] == "HIGH"] == ["python-"] * 3


def test_text_is_classified_into_categories():
    assert get_categories("Write tests for the API") == ["testing", "backend"]
    assert get_categories("Deploy with k8s") == ["devops"]
    assert get_categories("Rename a page") == []
    assert set(get_categories("Add an auth endpoint, with tests")) == {
        "backend",
        "security",
        "testing",
    }


@pytest.mark.parametrize(
    ("path", "categories"),
    [
        ("src/api/refund.py", ["backend"]),
        ("tests/api/test_refund.py", ["testing"]),
        ("web/Button.test.tsx", ["testing"]),
        ("src\\components\\LoginForm.tsx", ["frontend", "security"]),
        ("pages/api/order.ts", ["backend"]),
        (".github/workflows/ci.yml", ["devops"]),
        ("README.md", ["content"]),
        ("src/latest/author.py", []),
    ],
)
def test_path_is_classified_into_categories(path, categories):
    assert get_path_categories([path]) == categories
