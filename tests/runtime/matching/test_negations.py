"""Negations in tasks and project descriptions."""

import pytest

from skillc.index import create_tables
from skillrt.matching.project import Project, match_project
from skillrt.matching.task import match_task

SKILLS = {
    "terraform": "Provision AWS infrastructure with Terraform",
    "redis-cache": "Caching with Redis",
    "k8s-deploy": "Deploy services to Kubernetes",
    "spring-boot": "Java Spring Boot services",
    "express-api": "Express middleware for Node.js",
    "react-patterns": "React component and hook conventions",
    "vue-patterns": "Vue 3 composition API conventions",
    "django-views": "Write Django views",
    "stripe-billing": "Integrate Stripe payments and webhooks",
    "stripe-subscriptions": "Recurring plans with Stripe",
    "jest-to-vitest": "Move tests from Jest to Vitest",
    "security-audit": "Audit code for security vulnerabilities (OWASP)",
    "owasp-check": "Check code against the OWASP top ten",
    "stride-threats": "Find security threats with STRIDE",
    "scan": "Run Semgrep to find vulnerabilities",
    "a11y": "Check pages for accessibility (WCAG) problems",
    "changelog": "Update the changelog for a release",
    "code-review": "Review a pull request for bugs and style",
    "tailwind": "Style components with Tailwind CSS",
}
SECURITY = ("security-audit", "owasp-check", "stride-threats", "scan")


def create_library(names):
    return create_tables([{"name": name, "description": SKILLS[name]} for name in names])


TABLES = create_library(SKILLS)


def get_confidences(**parts):
    return {match["name"]: match["confidence"] for match in match_project(TABLES, Project(**parts))}


def get_high_names(matches):
    return {name for name, confidence in matches.items() if confidence == "HIGH"}


@pytest.mark.parametrize(
    "goal",
    [
        "Cannot use Terraform",
        "We can't use Terraform",
        "We can’t deploy to Kubernetes",
        "Not allowed to use Terraform",
        "Terraform is forbidden",
        "Terraform, Redis and Kubernetes are banned",
        "Terraform: not allowed",
        "Redis is not available",
        "Redis isn't supported by our host",
        "Redis would be overkill",
        "No Redis, Terraform or Kubernetes",
        "No dependency on Redis",
        "Remove Redis",
        "Remove the dependency on Redis",
        "Redis removal",
        "A Redis-free deployment",
        "Terraform prohibited",
        "We decided against Redis",
        "We are unable to use Redis",
        "Competes with Stripe",
        "Chose Postgres over Redis",
        "Get rid of the Redis cache",
        "Port the React UI to Svelte",
        "Maybe Redis later",
        "A dashboard for Kubernetes admins",
        "A course for React and Vue developers",
        "A course planner for the Spring semester",
        "An app for the Spring semester",
        "Express Checkout",
    ],
)
def test_negated_technology_is_not_high(goal):
    assert get_high_names(get_confidences(goals=[goal])) == set()


@pytest.mark.parametrize(
    ("goal", "name"),
    [
        ("Must use Terraform", "terraform"),
        ("Use Vue, not React", "vue-patterns"),
        ("Vue not React", "vue-patterns"),
        ("Replace React with Vue", "vue-patterns"),
        ("Migrate from React to Vue", "vue-patterns"),
        ("Kubernetes is forbidden, so provision with Terraform", "terraform"),
        ("Without Kubernetes, Terraform starts the servers", "terraform"),
        ("A backend built on Spring", "spring-boot"),
        ("An Express server", "express-api"),
    ],
)
def test_requested_technology_is_high(goal, name):
    assert get_high_names(get_confidences(goals=[goal])) == {name}


def test_abandoned_dependency_is_not_high():
    assert get_confidences(dependencies=["redis"], goals=["Remove Redis"])["redis-cache"] != "HIGH"
    for goal in ("Remove Redis keys on logout", "Tests run without Redis"):
        assert get_confidences(dependencies=["redis"], goals=[goal])["redis-cache"] == "HIGH"


def test_out_of_scope_item_excludes_only_matching_skills():
    def get_high_excluding(*out_of_scope):
        return get_high_names(
            get_confidences(goals=["Take payments with Stripe"], out_of_scope=out_of_scope)
        )

    assert get_high_excluding("Stripe subscriptions", "Usage billing") == {"stripe-billing"}
    assert get_high_excluding("Stripe") == set()


def test_standard_is_compatible_with_any_stack():
    def match_goals(*goals):
        return get_confidences(stack=["FastAPI"], goals=goals)

    assert [match_goals("Sign in with OAuth").get(name) for name in SECURITY] == ["LOW"] * 4
    audit_confidences = match_goals("Security audit and hardening before launch")
    assert all(audit_confidences[name] in ("MEDIUM", "HIGH") for name in SECURITY)
    assert match_goals("A responsive UI")["a11y"] == "MEDIUM"
    assert not match_goals("Parse tide tables").keys() & SECURITY


@pytest.mark.parametrize(
    ("task", "expected_first"),
    [
        ("Write a Django view, not React", "django-views"),
        ("Write a Django view (no React)", "django-views"),
        ("A Django view without React components", "django-views"),
        ("Don't use React; write a Django view", "django-views"),
        ("React is not allowed, so write a Django view", "django-views"),
        ("write it in Vue not React components", "vue-patterns"),
        ("don't write React components, write Vue", "vue-patterns"),
        ("a non-React component in Vue", "vue-patterns"),
        ("use Vue instead of React components", "vue-patterns"),
        ("Replace the React components with Vue", "vue-patterns"),
    ],
)
def test_rejected_technology_is_low(task, expected_first):
    matches = {match["name"]: match for match in match_task(TABLES, task)}
    assert next(iter(matches)) == expected_first
    if react := matches.get("react-patterns"):
        assert react["confidence"] == "LOW" and 'rules out "React"' in react["reason"]


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("my React component does not render", "react-patterns"),
        ("it compiles but not rendering the React component", "react-patterns"),
        ("remove the React hook from this component", "react-patterns"),
        ("avoid React re-renders in this component", "react-patterns"),
        ("Redis is not available, so the cache fails", "redis-cache"),
        ("migrate the tests from Jest to Vitest", "jest-to-vitest"),
    ],
)
def test_negation_that_describes_a_problem_excludes_no_skill(task, name):
    best_match = match_task(TABLES, task)[0]
    assert (best_match["name"], best_match["confidence"]) == (name, "HIGH")


@pytest.mark.parametrize("names", [SKILLS, ["changelog", "code-review", "tailwind"]], ids=len)
def test_small_library_matches_common_words_without_false_positives(names):
    tables = create_library(names)
    expected = {
        "write release notes": ["changelog"],
        "prepare the release": ["changelog"],
        "release": ["changelog"],
        "review this": ["code-review"],
        "review my patch": ["code-review"],
        "style my hair": [],
    }
    assert {
        task: [match["name"] for match in match_task(tables, task, 1)] for task in expected
    } == expected
    assert "HIGH" not in {
        match["confidence"] for match in match_task(tables, "review this restaurant")
    }
