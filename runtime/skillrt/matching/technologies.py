"""Named technologies, with their spellings, roles, categories and base technologies."""

# A header is `role category base`. Technologies with the same role compete, and a project that
# uses one also uses its base; `-` is none. In a spelling, a space stands for any of ` .-_/` or
# for nothing, so `next js` covers Next.js and nextjs.
_TABLE = """
language - -: python=py=cpython, javascript=js=ecmascript=es6, go=golang, rust=rustlang, java,
  kotlin, scala, ruby, php, swift, dart, elixir, erlang, haskell, clojure, lua, perl, julia, zig,
  ocaml, r, c, c++=cpp=cxx, objective c=objc, solidity, matlab, fortran, cobol,
  .net=dot net=net core
language - javascript: typescript=ts
language - .net: c#=c sharp, f#=f sharp
- - -: bash, zsh, powershell=pwsh, git, github, gitlab, linux, jira, slack, notion, obsidian,
  salesforce, shopify, web assembly=wasm, cmake, cuda, mcp=model context protocol, json, yaml=yml,
  xml, csv, unity, unreal, godot, llm=llms=large language model=large language models
runtime backend javascript: node js=node, deno, bun
- - javascript: npm, pnpm, yarn, eslint, prettier, biome, turborepo, nx, zod, electron, tauri
- - python: ruff, mypy, pyright, uv, pip, pydantic, asyncio, numpy, scipy, pandas, polars, jupyter,
  matplotlib, seaborn, plotly, streamlit, scikit learn=sklearn, typer
- - java: maven, gradle
learning - python: pytorch=torch, tensorflow, keras, jax
- - -: openai, anthropic, langchain, langgraph, llama index, hugging face, ollama
ui frontend javascript: react=react js=react dom, vue=vue js, angular=angular js, svelte, solid js,
  ember js, jquery, preact, astro
ui frontend react: next js, remix, gatsby, react native
ui frontend vue: nuxt=nuxt js
ui frontend svelte: svelte kit
ui frontend dart: flutter
ui frontend swift: swift ui, uikit
ui frontend kotlin: jetpack compose
ui frontend .net: blazor, maui, wpf, winforms, winui
- frontend react: redux, zustand, jotai, react query=tanstack query, react router, shadcn, expo,
  material ui=mui, chakra ui
- frontend vue: pinia, vuex, vuetify
- frontend javascript: three js, d3=d3 js, storybook, htmx
bundler frontend javascript: vite, webpack, rollup, esbuild
styling frontend css: tailwind=tailwind css, styled components
- frontend css: sass=scss
- frontend -: css, html
mobile frontend -: ios, android
server backend python: django=drf, flask, fastapi, litestar, sanic
server backend node js: express=express js, fastify, nest js, koa, hono
server backend ruby: rails=ruby on rails, sinatra
server backend php: laravel, symfony, wordpress, drupal
server backend java: spring=spring boot, quarkus, micronaut
server backend .net: asp net=asp net core
server backend go: gin
server backend rust: axum, actix
server backend elixir: phoenix
database backend sql: postgresql=postgres=psql=pg=psycopg=psycopg2=asyncpg, mysql=mariadb=pymysql,
  sqlite=aiosqlite, sql server=mssql, oracle, cockroach db
database backend -: mongo db=mongo=pymongo=mongoose, dynamo db, cassandra, cosmos db, neo4j,
  firestore
warehouse backend sql: snowflake, bigquery, redshift, clickhouse, duck db, databricks
orm backend python: sql alchemy=alembic
orm backend javascript: prisma, drizzle, type orm, sequelize
orm backend java: hibernate=jpa
orm backend .net: entity framework=ef core
queue backend -: kafka, rabbit mq=amqp, sqs
- backend python: celery, airflow, dagster
- backend rust: tokio
- backend postgresql: supabase, pgvector
- backend -: sql, nosql, redis=ioredis, elastic search, graphql, grpc, protobuf=protocol buffers,
  trpc, openapi=swagger, web socket=web sockets, firebase, dbt, spark=pyspark, twilio, qdrant,
  pinecone
payments backend -: stripe, paypal, adyen, braintree
tests testing python: pytest, unittest
tests testing javascript: jest, vitest, mocha
tests testing java: junit, testng
tests testing ruby: rspec, minitest
tests testing php: phpunit
tests testing .net: xunit, nunit, mstest
browser testing -: playwright, cypress, selenium, puppeteer
cloud devops -: aws=amazon web services=boto3, azure, gcp=google cloud, cloudflare, vercel,
  netlify, heroku, digital ocean, fly io
- devops aws: s3, ec2, cloudformation, cdk
- devops -: docker=dockerfile=dockerfiles, podman, kubernetes=k8s=kubectl, ansible, nginx, systemd,
  prometheus, grafana, datadog, sentry, open telemetry=otel
- devops kubernetes: helm, kustomize, istio, argo cd, eks, gke, aks
provisioning devops -: terraform=open tofu, pulumi, bicep
ci devops -: github actions, gitlab ci, jenkins, circle ci, azure devops
- security -: oauth=oauth2, oidc=openid connect, saml, jwt=jwts, owasp, semgrep, codeql, snyk,
  auth0, keycloak, gdpr, hipaa, pci=pci dss
- design -: figma, wcag
- content -: markdown, latex, sphinx, mkdocs, docusaurus, pdf=pdfs, docx, excel=xlsx,
  power point=pptx
"""

# Also ordinary words: these count when they are capitalised or occur among words about software.
AMBIGUOUS = frozenset(
    """
    airflow astro bash bicep biome bun cassandra celery cypress dart drizzle electron elixir excel
    expo flask flutter gatsby gin helm hibernate java jest julia latex maui maven mocha node notion
    obsidian oracle pandas pg phoenix pinecone pip playwright prettier prisma python rails react
    redshift remix rollup ruby ruff rust sass selenium sentry sinatra slack snowflake spark sphinx
    stripe swift torch unity unreal uv yarn
    """.split()
)
# These count only if an adjacent word is about software.
EVERYDAY = frozenset(["go", "express", "spring", "c", "r"])
# When capitalized, these may also name a season, a location or a person.
PROPER_NAMES = frozenset(
    """
    astro cassandra cypress expo express gatsby go java julia maui oracle phoenix ruby sinatra
    sphinx spring swift unity
    """.split()
)
# Standards and tools that are compatible with every stack.
NEUTRAL = frozenset(
    f"={name}"
    for name in """
    owasp gdpr hipaa pci wcag oauth oidc saml jwt semgrep codeql snyk openapi sql css figma docker
    git github
    """.split()
) | {"=open telemetry"}
# So widely used that naming one says little about what a skill is for.
UBIQUITOUS = frozenset(
    f"={name}"
    for name in "bash git github linux json yaml xml csv markdown html npm llm pdf excel".split()
)

# A technology's term begins with "=", which distinguishes Rust from "rusted".
SPELLINGS: dict[str, str] = {}
# Maps a term to (role, category, base term).
TECHNOLOGIES: dict[str, tuple[str, str, str]] = {}
for _line in _TABLE.strip().replace("\n ", "").split("\n"):
    _header, _, _entries = _line.partition(": ")
    _role, _category, _base = (part.strip("-") for part in _header.split(" ", 2))
    _attributes = _role, _category, _base and f"={_base}"
    for _entry in _entries.split(", "):
        _names = _entry.split("=")
        _term = f"={_names[0]}"
        TECHNOLOGIES[_term] = _attributes
        for _name in _names:
            SPELLINGS[_name] = SPELLINGS[_name.replace(" ", "")] = _term


def get_role(term: str) -> str:
    """Return the role of the technology `term`, such as "database", or "" if it has none."""
    return TECHNOLOGIES[term][0] if term in TECHNOLOGIES else ""


def list_bases(term: str) -> list[str]:
    """Return the technologies that `term` is built on: React and JavaScript for Next.js."""
    base = TECHNOLOGIES[term][2] if term in TECHNOLOGIES else ""
    return [base, *list_bases(base)] if base else []
