# Model-labelled cases for the matcher: a language model wrote the skills, the cases and the labels.
# The matcher was tuned on `tuning`. Do not tune it on `held_out`.
skills:
  react-patterns: Build React components with hooks, context and sensible state management.
  react-native-screens: Build mobile screens and navigation with React Native and Expo.
  vue-composables: Write Vue 3 composables and Pinia stores.
  angular-forms: Reactive forms and validation in Angular.
  next-routing: App Router conventions for Next.js, with layouts, loaders and caching.
  tailwind-styles: Style pages with Tailwind CSS utility classes and design tokens.
  a11y-audit: Check pages against WCAG for contrast, focus order and screen reader labels.
  django-models: Design Django models, querysets and migrations backed by PostgreSQL.
  fastapi-endpoints: Write FastAPI routes with Pydantic validation and dependency injection.
  rails-conventions: Idiomatic Ruby on Rails controllers, Active Record and background jobs.
  express-middleware: Error handling and middleware for Express servers on Node.js.
  spring-services: Spring Boot services with JPA repositories.
  go-concurrency: Goroutines, channels and context cancellation in Go.
  rust-ownership: Fix borrow checker errors and lifetimes in Rust.
  modern-cpp: RAII, smart pointers and CMake targets for C++20.
  dotnet-apis: Minimal APIs and Entity Framework in C# on .NET 8.
  python-typing: Add type hints to Python code and satisfy mypy.
  typescript-strict: Tighten TypeScript types and remove any.
  postgres-tuning: Read query plans, add indexes and tune vacuum in PostgreSQL.
  mysql-replication: Set up MySQL replicas and diagnose replication lag.
  mongo-aggregation: Write MongoDB aggregation pipelines.
  redis-caching: Cache hot reads in Redis, with expiry and invalidation.
  kafka-consumers: Consumer groups, offsets and retries for Kafka.
  graphql-schema: Design GraphQL schemas and resolvers without N+1 queries.
  api-design: Design REST endpoints with pagination, versioning and consistent errors.
  stripe-billing: Subscriptions, invoices and webhooks with Stripe.
  ledger-rules: Check double-entry bookkeeping so that every ledger posting balances.
  pytest-fixtures: Write pytest tests with fixtures and parametrization.
  jest-mocks: Unit tests and module mocks with Jest.
  playwright-e2e: End-to-end browser tests with Playwright.
  flaky-tests: Find out why a test fails only sometimes, and make it deterministic.
  load-testing: Measure throughput and latency of a service under heavy traffic.
  docker-images: Write small, cacheable Dockerfiles and Compose files.
  k8s-deploy: Roll out workloads to Kubernetes with probes and resource limits.
  helm-lint: Lint and template Helm charts.
  terraform-aws: Provision AWS infrastructure with Terraform modules.
  azure-functions: Deploy Python and Node.js functions to Azure.
  actions-workflows: Write GitHub Actions workflows with caching and matrices.
  incident-review: Write a blameless postmortem after an outage.
  security-review: Review code for injection, XSS and broken authentication.
  secret-scan: Find leaked credentials and API keys in a repository.
  oauth-login: Add sign-in with OAuth and OpenID Connect.
  commit-message: Write a conventional commit message for the staged changes.
  code-review: Review a pull request for correctness and readability.
  release-notes: Draft the changelog for a release from merged pull requests.
  readme-writer: Write or refresh a project's README and documentation.
  blog-post: Draft a blog article in the company's tone of voice.
  seo-check: Audit titles, meta tags and sitemaps for search engines.
  figma-handoff: Turn Figma mockups into specifications for developers.
  brand-palette: Choose colours and typography for a brand.
  google-sheets: Read and update Google Sheets with formulas.
  pdf-forms: Extract text from PDF files and fill in their forms.
  slide-deck: Make a PowerPoint presentation from an outline.
  pandas-cleanup: Clean messy CSV data with pandas, handling duplicates and missing values.
  astropy: Python library for astronomy, with celestial coordinates and FITS files.
  remotion: Render videos from React components with Remotion.
  meeting-notes: Summarise a meeting transcript into decisions and action items.
  project-status: Report on the project's progress, goals and next steps for the team.
  i18n-strings: Extract user-facing strings and manage translations.
  image-resize: Resize, crop and compress images in bulk.

# `high` lists the skills that deserve HIGH, and `fair` those for which it would be no mistake.
tuning:
  tasks:
    the orders query takes 9 seconds on postgres: postgres-tuning
    my goroutine leaks when the request is cancelled: go-concurrency
    cannot borrow as mutable, help me with this lifetime: rust-ownership
    shrink our docker image: docker-images
    pod keeps restarting in k8s: k8s-deploy
    commit this: commit-message
    review my PR: code-review
    someone pushed an API key to the repo: secret-scan
    let users log in with Google: oauth-login
    this test passes locally and fails randomly in CI: flaky-tests
    make slides for the board: slide-deck
    dedupe the rows in customers.csv: pandas-cleanup
    add a monthly subscription plan: stripe-billing
    replace raw pointers in the C++ parser: modern-cpp
    the site was down for an hour, write up what happened in the outage: incident-review
    make the photos smaller: image-resize
    add cursor pagination to the list endpoint: api-design
    is this page usable with a screen reader: a11y-audit
    translate the app into German: i18n-strings
    write a React hook for debouncing: react-patterns
    the table is bloated and vacuum never finishes: postgres-tuning
    offsets get committed twice when the worker dies: kafka-consumers
    stale values linger after an edit, invalidation is broken: redis-caching
    make the thumbnails for these twelve images: image-resize
    turn this outline into something I can present on Monday: slide-deck
    here is the transcript from standup, who owes what: meeting-notes
    fill in the tax form for my accountant: pdf-forms
    the invoice for March went out twice: stripe-billing
    why is our sitemap ignored: seo-check
    contrast looks too weak on the grey buttons: a11y-audit
    write up where we are for the stakeholders, progress so far: project-status
    the resolver fires once per row: graphql-schema
    the liveness probe kills it during warmup: k8s-deploy
    there are duplicates and blanks all over this export: pandas-cleanup
    bookkeeping is off by a cent since Tuesday: ledger-rules
    word the message for what I have staged: commit-message
    hard-coded strings everywhere, we are launching in Spain: i18n-strings
    the designer sent new mockups yesterday: figma-handoff
    will it hold up under Black Friday traffic: load-testing
    sum column B with a formula in the shared sheet: google-sheets
    the channel blocks forever and nothing times out: go-concurrency
    share one fixture between these cases: pytest-fixtures
    write the postmortem for Saturday night: incident-review
    did anyone leave credentials lying around: secret-scan
    a post about our hiring process for the blog: blog-post
  # Each states its subject amid detail about other things, as real tasks do.
  long_tasks:
    postgres-tuning: |
      Our nightly report has gone from two minutes to forty since the orders table in Postgres
      passed 80 million rows. Find out why the three statements in `reports/slow.sql` take so long,
      and add whichever indexes they need. The service is a Django app in a Docker image; start it
      with `docker compose up`, and run the pytest suite afterwards so that no test fails. Save your
      findings as `out/findings.json`, with the keys `statement`, `before_ms` and `after_ms`, and
      commit the migration with a short message.
    pdf-forms: |
      The folder `claims/` holds 140 insurance claim PDFs from last year. Pull the claimant, policy
      number and amount out of each, then fill in the blank reimbursement form once for every
      claimant. Write the values to `out/claims.csv` with one row for each claim and the columns
      `name,policy,amount`. The CSV must have no duplicates, and missing values should be left
      empty. Use Python; pandas is installed. Do not change the originals.
    a11y-audit: |
      A customer who is blind cannot finish checkout with a screen reader, and legal wants every
      page checked before the release. Go through the five pages under `web/checkout` for labels,
      focus order and contrast. The site is made of React components styled with Tailwind CSS, and
      `npm run dev` serves it on port 3000. List each problem in `report.md` with the component, the
      line and a suggested fix, ordered by severity.
    kafka-consumers: |
      Parcels are sometimes billed twice. We think that the workers reading the `scans` topic from
      Kafka commit their offsets at the wrong moment when the group rebalances. Reproduce it and fix
      it. The workers are written in Go and are deployed to Kubernetes with a Helm chart, but you
      only need the local Compose file. Keep the Go API unchanged, add a Go test, and describe the
      change in the pull request.
    secret-scan: |
      We are about to make this repository public. Before that, search all of its history for
      passwords, tokens and keys that were leaked, including in deleted files. Produce
      `findings.json` in this shape:
      ```json
      {"commit": "abc", "message": "...", "path": "...", "line": 3}
      ```
      One entry for each commit, oldest commit first. Do not rewrite any commit or commit message,
      and leave the staged changes alone.
    image-resize: |
      The catalogue loads slowly because its 2,300 product photos are 6000 pixels wide. Make a copy
      of each that is at most 1200 pixels wide, cropped to 4:3 and under 200 kB. The originals are
      in `assets/raw`. The shop is a Next.js site whose layouts read from `assets/web`, and a GitHub
      Actions workflow uploads that folder, so keep the file names. Report the total size before and
      after in `sizes.txt`.
    incident-review: |
      On Saturday the API was down from 21:04 to 23:40, and I need the postmortem for Tuesday. Keep
      it blameless. The cause was a MySQL replica that lagged until Redis served stale sessions and
      the Kubernetes probes restarted every pod. The chat export is in `chat.txt` and the alerts are
      in `alerts.json`. Include a timeline of the outage, the impact on customers, and five action
      items with owners.
    stripe-billing: |
      We want to move from one-off payments to monthly and yearly subscriptions, with a trial of 14
      days and an invoice by email. Payments already go through Stripe. The backend is FastAPI with
      Pydantic models in `app/schemas.py`, and the routes are in `app/routes`. Follow the dependency
      injection that the other routes use. Hidden tests will call `POST /plans` and `POST /hooks`,
      and expect validation errors as JSON.
    flaky-tests: |
      `test_checkout_total` fails about one run in ten, and only on the build machine. Work out why,
      and make it pass every time without retries or sleeps. The GitHub Actions workflow is in
      `.github/workflows/ci.yml`; it has a matrix of three Python versions and caches the virtual
      environment. You may not edit the workflow. When you are done, run the suite fifty times and
      put the output in `runs.log`.
    i18n-strings: |
      We launch in Spain and Brazil next month, and every label in the app is still hard-coded
      English. Move the strings that users see into message files, and set up Spanish and Portuguese
      translations. The app uses Vue 3 with Pinia stores under `src/stores`. Files must be named
      `locales/es.json` and `locales/pt.json`, with sorted keys. The build must pass `vue-tsc` with
      strict TypeScript types.
    slide-deck: |
      I present the quarter's results to the board on Thursday. Turn `outline.md` into a
      presentation of about twelve slides, saved as `board.pptx`. The figures come from a Google
      Sheets export in `q3.csv`, and the decisions from last time are in the meeting transcript.
      Cover progress against our goals, the risks and the next steps for the team. Keep to our brand
      colours.
    load-testing: |
      Marketing expects ten times the usual traffic during the sale. Find out how many requests a
      second the basket service sustains before latency at the 99th percentile passes 300 ms. It is
      an Express server on Node.js with a Redis cache and MongoDB behind it; do not change its code
      or its middleware. Write the result as
      ```json
      {"rps": 0, "p99_ms": 0, "errors": 0}
      ```
      to `result.json`.
    terraform-aws: |
      Everything in our AWS account was clicked together by hand. Describe the network, the two
      databases and the buckets as Terraform, split into modules, and import what exists so that the
      plan shows no changes. The databases are PostgreSQL 15 and MySQL 8, with one replica each. Put
      the code in `infra/`, add a README with documentation of the variables, and keep credentials
      and keys out of the repository.
    release-notes: |
      Version 4.2 ships tomorrow. Go through everything that was merged since the tag `v4.1` and
      write the entry for CHANGELOG.md, grouped into added, changed and fixed. The largest items are
      sign-in with OAuth and OpenID Connect, cursor pagination on the REST endpoints, and smaller
      Docker images. Write for customers rather than developers, and link each item to its number.
  unrelated:
    - What's the weather like in Paris tomorrow?
    - Bake a sourdough loaf with a crisp crust
    - Remind me to call my grandmother on Sunday
    - How do I remove rust from a cast iron pan?
    - Who won the football match last night?
    - Plan a birthday party for a six year old
    - My knee hurts when I climb stairs
    - What time does the pharmacy close?
    - Teach my puppy to sit and stay
    - Find a good plumber near me
    - How long should I boil an egg?
    - Knit a wool scarf for winter
    - Tell me a joke about penguins
    - What is the capital of Australia?
    - I need to go to the store and buy milk
    - Recommend a novel for a long train ride
    - Change the oil in my motorcycle
    - Water the tomatoes in the garden twice a week
    - How do I tune a guitar by ear?
    - Book a table for two at an Italian restaurant
    - Express my condolences to a neighbour
    - Spring cleaning the garage this weekend
    - Why is the sky blue?
    - Paint the bedroom walls a warm yellow
    - hello, how are you today?
    - thanks, that looks good
    - Fix the leaking kitchen tap
    - Best way to fold a fitted sheet
    - Explain the offside rule
    - Make a playlist for a road trip with the kids
    - Which wine goes with grilled salmon?
    - Help me get better sleep at night
    - Write a poem about the sea
    - Pack a suitcase for a beach holiday
    - How many calories are in a banana?
    - My cat keeps scratching the sofa
    - Learn to juggle three balls
    - Who painted the Mona Lisa?
    - Train for a marathon in four months
    - Get the stain out of a silk shirt
    - Write a Haskell parser for chess notation
    - Flash the firmware on an Arduino over serial
    - Write a vertex shader for rippling water
    - Compile the Linux kernel with a custom scheduler
    - Add a function to the code that simulates orbits in Fortran
    - Train a neural network to classify birdsong
  projects:
    - stack: [Python 3.12, FastAPI, Postgres 16]
      dependencies: [python, fastapi, psycopg, pytest, requests, rich]
      goals: [Keep a double-entry ledger for small shops., Give the team a clear view of progress.]
      phases: ["Billing: charge cards with Stripe", "Hardening: tests and a security audit"]
      out_of_scope: [A React front end, Kubernetes]
      high: [fastapi-endpoints, postgres-tuning, pytest-fixtures, python-typing]
      fair: [stripe-billing, ledger-rules]
    - stack: [TypeScript, Next.js 15, Tailwind]
      dependencies: [node.js, next, react, react-dom, "@playwright/test", "@types/node"]
      goals: [A storefront that loads fast and ranks well on Google., Go live before spring.]
      phases: ["Catalogue: product pages with images", "Launch: deploy to Vercel"]
      out_of_scope: [Mobile apps, GraphQL]
      high: [next-routing, react-patterns, tailwind-styles, typescript-strict, playwright-e2e]
    - stack: [Go, Kafka, k8s, Redis]
      goals: [Route parcel events to the depots in under a second.]
      phases: ["Ingest: consume scanner events", "Operations: monitoring and alerts"]
      high: [go-concurrency, kafka-consumers, k8s-deploy, redis-caching]
    - stack: [Kotlin, Jetpack Compose, SQLite]
      goals: [Help people review their notes and form good habits., Users can react to a post.]
      phases: ["Design: a calm look", "Release: publish the app"]
      high: []
    - stack: [C++20, CMake]
      goals: [A ray tracer that renders images for teaching.]
      phases: ["Core: geometry and materials", "Docs: write a tutorial"]
      out_of_scope: [Python bindings, A Rust port]
      high: [modern-cpp]
held_out:
  tasks:
    add an index so the report stops doing a sequential scan: postgres-tuning
    replica is 20 minutes behind on mysql: mysql-replication
    group sales by month in mongo: mongo-aggregation
    set up CI on GitHub for three Python versions: actions-workflows
    create an S3 bucket with terraform: terraform-aws
    mock the fetch module in my jest test: jest-mocks
    how many requests per second can the service take under load: load-testing
    write the changelog for 2.4: release-notes
    our readme is out of date: readme-writer
    pull the text out of contract.pdf: pdf-forms
    what did we decide in yesterday's meeting: meeting-notes
    pick a font and colors for the new brand: brand-palette
    mypy complains about an optional argument: python-typing
    add a POST route in FastAPI: fastapi-endpoints
    our C# controller needs an EF Core query: dotnet-apis
    debits and credits do not balance: ledger-rules
    check this handler for SQL injection: security-review
    click through the signup flow in a real browser: playwright-e2e
    consumer reprocesses messages after a rebalance: kafka-consumers
    add a nested layout in nextjs: next-routing
    convert right ascension to galactic coordinates: astropy
    why do we not show up in search results: seo-check
    cache the product lookup: redis-caching
    write a Pinia store for the cart: vue-composables
    draft an article announcing the launch: blog-post
  unrelated:
    - How deep should I plant tulip bulbs?
    - Suggest a name for my goldfish
    - When does the next bus leave for the airport?
    - Roast a chicken with lemon and thyme
    - Is it safe to swim after eating?
    - Sew a button back on my coat
    - Who was the first emperor of Rome?
    - My bicycle chain keeps slipping
    - Sing happy birthday in a pirate voice
    - What should I wear to a summer wedding?
    - How far away is the moon?
    - Get a toddler to eat vegetables
    - Sharpen a chisel on a whetstone
    - ok, go ahead
    - good morning!
    - Find me a cheap hotel in Lisbon
    - What are the rules of cribbage?
    - Defrost the freezer without making a mess
    - How do bees make honey?
    - Stretch my lower back after gardening
    - Brew a strong pot of tea
    - Hang a mirror on a brick wall
    - Which birds migrate in autumn?
    - Apologise to my sister for missing dinner
    - Polish a pair of leather boots
    - Build a sandcastle that survives the tide
    - How do I keep squirrels off the feeder?
    - Pick a movie for a rainy evening
    - Light a campfire with damp wood
    - Cure a bad case of hiccups
  projects:
    - stack: [Ruby on Rails 7, MySQL, Redis]
      goals: [Let clinics book appointments and send reminders., Patients can download PDF receipts.]
      phases: ["Booking: calendar and slots", "Quality: test the critical paths"]
      out_of_scope: [Online payments with Stripe]
      high: [rails-conventions, mysql-replication, redis-caching]
      fair: [pdf-forms]
    - stack: [Vue 3, Express, MongoDB, Docker]
      dependencies: [node.js, vue, pinia, express, mongoose, jest]
      goals: [A recipe box that families share., Swift search over thousands of recipes.]
      phases: ["Accounts: login and profiles", "Sharing: invite links"]
      high: [vue-composables, express-middleware, mongo-aggregation, docker-images, jest-mocks]
    - stack: ["C#", .NET 8, Angular, SQL Server]
      goals: [Track the status of every warehouse order., Replace the spreadsheets that teams use.]
      phases: ["API: orders and stock", "Forms: data entry screens"]
      high: [dotnet-apis, angular-forms]
    - stack: [Python, Django, PostgreSQL, Terraform, AWS]
      dependencies: [python, django, boto3, pandas, click, black]
      goals: [Publish council spending as open data.]
      phases: ["Import: clean the CSV exports", "Site: charts and search"]
      out_of_scope: [A GraphQL API, Helm and Kubernetes]
      high: [django-models, postgres-tuning, terraform-aws, python-typing, pandas-cleanup]
    - stack: [Rust, Tokio]
      goals: [A command-line tool that syncs folders., Users should be able to go offline safely.]
      phases: ["Engine: detect changes", "Packaging: releases built by GitHub Actions"]
      high: [rust-ownership]
      fair: [actions-workflows]
    - stack: [React Native, Expo, TypeScript, Firebase]
      goals: [A running diary with photos and notes., Weekly review of progress towards goals.]
      phases: ["Diary: entry screens", "Polish: colours and icons"]
      out_of_scope: [A web version]
      high: [react-native-screens, typescript-strict]
      fair: [react-patterns]
    - stack: [Java 21, Spring Boot, GraphQL, Kubernetes, Helm]
      goals: [One gateway for the airline's booking systems., We are moving away from MySQL.]
      phases: ["Schema: flights and seats", "Load: survive the summer peak"]
      high: [spring-services, graphql-schema, k8s-deploy, helm-lint]
    - stack: [PHP, Laravel]
      goals: [A members' area for a rowing club., Check the code of conduct before each meeting.]
      phases: ["Members: list and fees", "News: posts and images"]
      high: []
