import json
import os
import random

import pytest

from skillrt.expressions.js import JsError
from skillrt.runs.views import render_prompt
from skillrt.templates.render import HtmlWriter, JsonWriter, render
from support import SHARED, compile_chart, needs_corpus, needs_npm_packages, run_node

HANDLEBARS_SCRIPT = """
const handlebars = require("handlebars");
const json = value => value === undefined ? "" : JSON.stringify(value, null, 2);
handlebars.registerHelper({
  json, toJson: json, eq: (a, b) => a === b, gt: (a, b) => a > b, lt: (a, b) => a < b,
  formatDate: value => value ? new Date(value).toISOString() : "", log: () => "",
});
output = input.templates.map(template => handlebars.compile(template)(input.data));
"""
DATA = {
    "s": "a<b> & \"c\" 'd' `e` =",
    "n": 1.5,
    "zero": 0,
    "big": 1e21,
    "yes": True,
    "no": False,
    "nothing": None,
    "empty": "",
    "none": [],
    "blank": {},
    "list": [1, "two", None, [3, 4], {"s": "inner"}],
    "people": [{"name": "A", "tags": ["x", "y"]}, {"name": "B", "tags": []}],
    "map": {"b": 1, "10": 2, "2": {"s": "é😀"}},
    "a b": "spaced",
    "a-b": "dashed",
    "elsewhere": "not else",
    "date": "2026-05-04T10:00:00+02:00",
}
TEMPLATES = [
    "{{s}} {{{s}}} {{&s}} {{n}} {{zero}} {{big}} {{yes}} {{no}} {{nothing}} {{missing.deep}}",
    "{{list}} {{map}} {{list.length}} {{s.length}} {{list.[1]}} {{list.3.[0]}} {{map/b}} {{[a b]}}",
    '{{a-b}} {{"a b"}} {{this.n}} {{./n}} {{elsewhere}} {{ n }} {{list.map}} {{s.constructor}}',
    "{{#each people}}{{@index}}:{{name}}{{#each tags}}{{@../index}}{{../name}}{{.}}{{/each}}{{/each}}",
    "{{#each map}}{{@key}}={{this}}{{#if @first}}<{{/if}}{{#unless @last}},{{/unless}}{{/each}}",
    "{{#each people as |person i|}}{{i}}{{person.name}}{{@root.n}}{{../../n}}{{/each}}",
    "{{#each none}}x{{else}}none{{/each}}{{#each blank}}x{{^}}blank{{/each}}{{#each s}}x{{/each}}",
    "{{#if zero}}a{{else if none}}b{{else if blank}}c{{else}}d{{/if}}{{#if zero includeZero=true}}z{{/if}}",
    "{{#with map as |m|}}{{m.b}}{{b}}{{../n}}{{/with}}{{#with zero}}{{.}}{{/with}}{{#with no}}x{{else}}y{{/with}}",
    "{{#people}}{{name}}{{/people}}{{#yes}}{{n}}{{/yes}}{{^no}}not{{/no}}{{#map}}{{b}}{{/map}}{{#zero}}0{{/zero}}",
    '{{lookup map "b"}} {{lookup list 1}} {{lookup zero 1}} {{#with (lookup people 0)}}{{name}}{{/with}}',
    "{{#if (eq n 1.5)}}a{{/if}}{{#if (gt (lookup list 0) -1)}}b{{/if}}{{eq s 's'}}{{#lt 1 2}}body{{/lt}}",
    "{{json map}}{{{json list}}}{{{toJson none}}}{{json missing}}{{{json big}}}{{{json blank}}}",
    "{{formatDate date}} {{formatDate 86400001}} {{formatDate empty}}{{log s}}",
    "a  {{~n~}}  b\n {{~#if yes~}} \n c {{~else~}} d {{~/if}} e {{~{s}~}} f",
    "a\n  {{#if yes}}  \n  b\n  {{else}}\n  c\n  {{/if}}\nd\n{{! note }}\n{{!-- }} --}}e",
    '\\{{n}} \\\\{{n}} a\\b { {{n}} } {{eq "a\\"b" \'a"b\'}}',
    "{{#each list}}\n- {{this}}\n{{/each}}",
]


def compile_templates(templates):
    projections = [{"template": f"t{i}.hbs", "output": "out"} for i in range(len(templates))]
    manifest = {"initial_state": "A", "states": {"A": {}}, "deliverable_projections": projections}
    chart = compile_chart(manifest, {f"t{i}.hbs": text for i, text in enumerate(templates)})
    return [projection.template for projection in chart.projections]


def compare_with_handlebars(templates, data):
    expected = run_node(HANDLEBARS_SCRIPT, {"templates": templates, "data": data})
    for text, function, output in zip(
        templates, compile_templates(templates), expected, strict=True
    ):
        assert render(function, data, HtmlWriter()) == output, text


@needs_npm_packages
def test_handwritten_templates_agree_with_handlebars():
    compare_with_handlebars(TEMPLATES, DATA)


def generate_template(rng, depth):
    def generate_tag(text):
        return "{{" + rng.choice(["", "", "", "~"]) + text + rng.choice(["", "", "", "~"]) + "}}"

    def generate_path():
        names = [name for name in DATA if " " not in name]
        return rng.choice([*names, "this", "name", "tags", "../s", "../name", "@index", "@root.n"])

    parts = []
    for _ in range(rng.randrange(5)):
        kind = rng.randrange(6 if depth else 4)
        if kind < 2:
            parts.append(rng.choice(["x", " ", "\n", "\n  ", " y\n", "\n\n", "\t"]))
        elif kind < 4:
            parts.append(
                generate_tag(
                    rng.choice(
                        [generate_path(), generate_path(), "! comment", f"json {generate_path()}"]
                    )
                )
            )
        else:
            helper = rng.choice(["if", "unless", "each", "with"])
            parts += [
                generate_tag(f"#{helper} {generate_path()}"),
                generate_template(rng, depth - 1),
            ]
            if rng.random() < 0.4:
                parts += [generate_tag("else"), generate_template(rng, depth - 1)]
            parts.append(generate_tag(f"/{helper}"))
    return "".join(parts)


@needs_npm_packages
@pytest.mark.parametrize("seed", range(int(os.environ.get("SKILLC_TEST_SEEDS", "3"))))
def test_random_templates_agree_with_handlebars(seed):
    rng = random.Random(seed)
    # Where `this` is null, handlebars.js turns it into {} inside an `if`. We keep it null.
    data = {**DATA, "nothing": False, "list": [item for item in DATA["list"] if item]}
    compare_with_handlebars([generate_template(rng, 3) for _ in range(300)], data)


@needs_corpus
@needs_npm_packages
def test_published_templates_agree_with_handlebars():
    templates = [path.read_text() for path in sorted(SHARED.glob("corpus/*/templates/*.hbs"))]
    items = [{"severity": "high", "priority": "low", "file": "a<b.py", "line": 3, "action": "fix"}]
    values = dict.fromkeys(
        ["findings", "remediation_steps", "drift_findings", "routing_plan"], items
    )
    compare_with_handlebars(templates, {**values, "context": {**values, "mutation_score": 81}})


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ('{"a": "{{s}}", "b": "{{{s}}}"}', {"a": DATA["s"], "b": DATA["s"]}),
        ('{"a": {{json map}}, "b": "{{json none}}"}', {"a": DATA["map"], "b": "[]"}),
        ('{"a": {{missing}}, "b": "{{missing}}", "c": {{n}} }', {"a": None, "b": "", "c": 1.5}),
        (
            '{"a\\"": {{json missing}}, "b": {{#if no}}1{{/if}}, "c": 1}',
            {'a"': None, "b": None, "c": 1},
        ),
    ],
)
def test_json_output_keeps_its_structure(template, expected):
    assert json.loads(render(compile_templates([template])[0], DATA, JsonWriter())) == expected


def test_text_outside_quotes_cannot_add_structure():
    with pytest.raises(JsError, match="outside quotes"):
        render(compile_templates(["[{{s}}]"])[0], {"s": "1, 2"}, JsonWriter())


def test_prompt_is_unescaped_scoped_and_uses_the_skillc_launcher():
    prompt = (
        "---\nname: x\n---\n\n{{context.a}}{{context.b}} in {{state}} of {{manifest.name}}: "
        "`npx -y @reactive-skills/axi@0.22.0 emit`, `reactive-skills-axi state`, `axi invoke`, a taxi state"
    )
    manifest = {
        "initial_state": "A",
        "context_keys": ["a", "b"],
        "states": {"A": {"context_scope": ["a"]}},
    }
    chart = compile_chart(manifest, {"states/a.md": prompt})
    assert render_prompt(chart, chart.states["A"], {"a": "<axi state>", "b": "hidden"}) == (
        "<axi state> in A of demo: `skillc emit`, `skillc state`, `skillc invoke`, a taxi state"
    )
