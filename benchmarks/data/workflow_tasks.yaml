# Model-labelled cases for the matcher: a language model wrote the skills, the tasks and the labels.
# These skills are ways of working, where those of matching.yaml are about technologies.
# The matcher is tuned on the first half of each list. Do not tune it on the second half.
skills:
  root-cause-debugging:
    description: Use when a test fails, a program crashes or behaviour is wrong and the cause is unknown. Reproduce the bug, form hypotheses and isolate the cause before any fix.
    tasks:
      - the login test broke after my last change, find out why
      - the worker crashes with a KeyError on startup
      - debug why the totals come out wrong
      - the export tests are failing and I have no idea what is going on
      - track down the cause of this segfault
      - the build was green yesterday and now three tests fail
      - there is a bug where the cart empties itself
      - why does this throw a null pointer exception
  change-review:
    description: Review code changes for correctness, readability and risk before they are merged. Use on a diff, a branch or a pull request, whoever wrote it.
    tasks:
      - can you go over my changes before I open the PR
      - review this pull request
      - give the diff on this branch a second pair of eyes
      - do a code review of the last two commits
      - check my patch for mistakes before I merge
      - review what I have on this branch
      - anything wrong with this diff?
      - I need a careful review of the parser changes
  test-first:
    description: Test-driven development. Write a failing test, make it pass with the least code, then refactor. Use for new features and bug fixes.
    tasks:
      - add discount codes using TDD
      - write the test first and then implement the parser
      - let's do red green refactor on the rate limiter
      - build the scheduler test-first
      - implement pagination, starting from a failing test
      - use test driven development for the new importer
  implementation-plan:
    description: Turn requirements or a spec into a step-by-step implementation plan with small, ordered tasks, before any code is written.
    tasks:
      - break this spec down into tasks
      - write an implementation plan for the billing rewrite
      - plan out the steps before you start coding
      - I have the requirements, how should we sequence the work
      - draft a plan for implementing offline mode
      - split the feature into small ordered steps
  brainstorm:
    description: Explore a rough idea through questions, compare alternative approaches, and agree on a design before building anything.
    tasks:
      - let's brainstorm how notifications could work
      - I have a vague idea for a plugin system, help me think it through
      - what are some alternative approaches to syncing here
      - brainstorm ideas for the onboarding flow
  simplify-code:
    description: Refactor working code to be easier to read without changing behaviour. Removes duplication, dead code and needless abstraction.
    tasks:
      - this module is a mess, clean it up
      - refactor the order service so it is more readable
      - get rid of the duplication in these handlers
      - simplify this function, it is too convoluted
      - remove the dead code from utils
      - tidy up this class without changing what it does
  merge-conflicts:
    description: Resolve conflicts that a git merge, rebase or cherry-pick has stopped on, keeping the intent of both sides.
    tasks:
      - my rebase stopped with conflicts in four files
      - resolve the merge conflicts
      - git says both modified, sort it out
      - this branch conflicts with main
  profile-performance:
    description: Measure and fix slow code. Profiles CPU and memory, finds the bottleneck, and proves the speed-up with a benchmark.
    tasks:
      - the report page takes twelve seconds to load
      - profile the importer and find the bottleneck
      - why is this loop so slow
      - speed up the search endpoint
      - memory usage keeps climbing, find out where it goes
      - optimize the performance of the renderer
  security-audit:
    description: "Audit an application for vulnerabilities: injection, broken access control, unsafe deserialization and exposed secrets. Reports each finding with its severity."
    tasks:
      - is the upload handler safe from attackers
      - run a security audit on the API
      - look for vulnerabilities in the auth code
      - could someone inject SQL through this form
      - harden this service before the pentest
      - check for security holes
  dependency-upgrade:
    description: Upgrade outdated packages one at a time, read their changelogs for breaking changes, and update the lockfile.
    tasks:
      - bump all our outdated dependencies
      - upgrade lodash to the latest major version
      - our packages are two years behind
      - update the dependencies and refresh the lockfile
  codebase-tour:
    description: Map an unfamiliar repository for a newcomer, with its architecture, entry points, main modules and conventions.
    tasks:
      - I just joined the team, walk me through this repo
      - give me an overview of the architecture of this codebase
      - I'm new to this codebase, where do I start
      - what are the main modules and entry points here
  issue-triage:
    description: Triage incoming issues and bug reports. Labels them, finds duplicates, asks for missing details and sets a priority.
    tasks:
      - go through the open issues and label them
      - triage this week's bug reports
      - which tickets in the backlog are duplicates
      - prioritise the new GitHub issues
  decision-record:
    description: Write an architecture decision record (ADR) with the context, the options considered, the decision and its consequences.
    tasks:
      - write an ADR for moving to event sourcing
      - document why we chose gRPC over REST
      - record this architecture decision
      - we decided on a monorepo, write down the reasoning and the options
  ci-pipeline:
    description: Set up or repair continuous integration and deployment pipelines, with build, test and release jobs.
    tasks:
      - set up CI for this project
      - add a deploy job to the pipeline
      - run the tests automatically on every push
      - our CI pipeline needs a release stage
  schema-migration:
    description: Change a production database schema safely, with reversible migrations, backfills and no downtime.
    tasks:
      - add a not null column to the users table without downtime
      - write a migration that splits the address field
      - we need to rename a column in the production database
      - backfill the new column and migrate the schema
  ship-release:
    description: Cut a release. Bumps the version, tags the commit, publishes the package and announces it.
    tasks:
      - ship version 3.2
      - tag and publish a new release
      - time to cut a release
      - bump the version and publish the package
  session-handoff:
    description: Summarize the conversation so far into a handoff note, so that another agent or a colleague can continue the work.
    tasks:
      - write a handoff so someone else can take over tomorrow
      - summarize where we got to for the next agent
      - I need to hand this off to a colleague
      - leave a note so that the next session can continue
  mutation-testing:
    description: Measure how strong a test suite is by injecting mutants into the code and listing those that survive.
    tasks:
      - would our tests actually catch a bug? try some mutants
      - run mutation testing on the pricing module
      - which mutants survive the suite
      - how strong is this test suite really
  browser-check:
    description: Verify a web page in a real browser. Clicks through the UI, takes screenshots and reports console errors.
    tasks:
      - open the app in a browser and make sure signup works
      - take a screenshot of the settings page and look for console errors
      - click through the checkout UI and see if anything breaks
      - verify the landing page renders in Chrome
  api-docs:
    description: Write reference documentation and docstrings for public functions, classes and endpoints, with examples.
    tasks:
      - add docstrings to everything that is exported
      - document the public API
      - these endpoints have no docs
      - write reference documentation for the client library
  product-requirements:
    description: Write a product requirements document with the problem, target users, user stories, scope and success metrics.
    tasks:
      - write a PRD for team workspaces
      - turn this feature request into user stories
      - define the scope and success metrics for the referral program
      - draft the product requirements for dark mode
  resume-tailor:
    description: Tailor a resume and cover letter to a job posting, and prepare for the interview.
    tasks:
      - adapt my CV to this job ad
      - write a cover letter for the staff engineer role
      - update my resume for a position at a bank
      - I am applying for a job, polish my resume
  style-lint:
    description: Check Python code against PEP 8 and the project's naming and formatting conventions, and fix what the linter reports.
    tasks:
      - does this file follow PEP 8
      - fix the lint warnings in the python package
      - check the naming and formatting of my Python code
      - make flake8 happy
  observability:
    description: Add structured logging, metrics, traces and alerts to a service, so that production problems can be seen.
    tasks:
      - add logging and metrics to the payment worker
      - we need an alert when the error rate goes up
      - instrument this service with tracing
      - we are blind in production, add some monitoring

# Terse tasks, which are all for tuning.
terse_tasks:
  root-cause-debugging: [debug this, fix this crash, the tests fail, find the bug]
  change-review: [review it, review my code, review these changes, check the diff]
  test-first: [use TDD, tests first please]
  implementation-plan: [plan the implementation, plan this feature]
  brainstorm: [brainstorm with me]
  simplify-code: [refactor this, simplify it, refactor the parser]
  merge-conflicts: [fix the conflicts, the merge failed]
  profile-performance: [profile this, it is too slow, optimize this function]
  security-audit: [audit this, security check please, audit the API]
  dependency-upgrade: [upgrade the packages, update dependencies]
  codebase-tour: [explain this codebase]
  issue-triage: [triage these]
  ci-pipeline: [fix the pipeline, CI is red]
  schema-migration: [write the migration, migrate the table]
  ship-release: [release it, prepare a release, do the release today, publish the package]
  browser-check: [try it in the browser]
  api-docs: [document this, write the docs]
  style-lint: [lint this, check the style]
  observability: [add logging]

# Prompts that call for no skill: the turns of a coding conversation, and small edits and questions.
conversation:
  - "yes"
  - continue
  - ok go ahead
  - thanks!
  - that works, thank you
  - no, the other one
  - try again
  - undo that
  - what did you just change?
  - show me the file
  - run it
  - rename foo to total_price
  - what does this function return?
  - move that into its own file
  - use tabs instead of spaces
  - delete the last line
  - list the files in src
  - where is the config loaded?
  - make the button blue
  - add a comment here
  - why did you do it that way?
  - stop
  - looks good to me
  - how do I reverse a list in Python?
  - what is the difference between let and const?
  - print the result as well
  - change the timeout to 30 seconds
  - which branch am I on?
  - open the readme
  - sorry, I meant the second option
  - can you make it shorter
  - fix the typo in the heading
  - what time is it in UTC?
  - start the dev server
  - how many lines is that file
  - keep going until it is done
  - I'll be back after lunch
  - add a field called nickname
  - explain that last step again
  - never mind, leave it as it was
  - sounds like a plan
  - is that the latest version?
  - hello, what can you do?
  - sort these names alphabetically
  - good idea, do that
  - wait, don't touch that folder
  - put it in the same directory
  - run the tests
  - what does the -p flag of mkdir do
  - I changed my mind about the name
  - sure
  - go on
  - please proceed
  - great, thanks a lot
  - perfect, that did it
  - not that one, the first
  - one more time
  - revert what you did
  - what have you done so far?
  - show me the output
  - execute the script
  - call it user_count instead
  - what is this variable for?
  - split that line in two
  - use single quotes
  - remove the blank line at the top
  - what is in the tmp directory
  - where is this constant defined?
  - make the title bigger
  - add a TODO above it
  - are you sure about that?
  - hold on
  - fine by me
  - how do I read a file in Node?
  - what does async mean?
  - also return the count
  - set the port to 8080
  - what is my git username?
  - cat the makefile
  - oops, wrong window
  - say that more briefly
  - capitalize the label
  - what is today's date?
  - restart the server
  - how big is this folder
  - finish the rest
  - I have a meeting now, talk later
  - add a parameter for the size
  - I did not understand your answer
  - forget it, it does not matter
  - that was the plan all along
  - which version of node do I have?
  - hi there, who are you?
  - convert 5 miles to kilometres
  - nice work
  - careful, that file is shared
  - save it next to the other one
  - run that command again
  - what does grep -v do
  - let's call it a day

# Requests from outside software. Several share a word with a skill.
everyday:
  - review that novel
  - review my sourdough
  - test the pool water
  - plan a picnic
  - teach me to swim
  - style a bookshelf
  - release the handbrake
  - a conflict with my landlord
  - upgrade my bicycle
  - check the chicken
  - ship a parcel
  - merge onto the motorway
  - clean the gutters
  - a tour of Rome
  - profile of a famous painter
  - record a song
  - resume my diet
  - security at the stadium
  - a message for my grandmother
  - an image of a saint
  - review this restaurant for me
  - style my hair for a wedding
  - plan a week of vegetarian dinners
  - how do I get bugs out of my tomato plants
  - I failed my driving test, what now
  - resolve a conflict with my neighbour
  - when is the release date of the new Zelda
  - how do I clean a cast iron pan
  - what should I pack for a week in Iceland
  - write a poem about autumn
  - recommend a good thriller
  - how do I ship a sofa to Canada
  - my car makes a noise when I brake
  - is it going to rain tomorrow
  - tell me a joke
  - best exercises for lower back pain
  - how do I prune an apple tree branch
  - who was the first Roman emperor
  - should I upgrade my phone this year
  - why do birds migrate south
  - find a home security camera under 100 dollars
  - how do I teach my dog to sit
  - what wine goes with salmon
  - give me a tour of Lisbon in two days
  - my laptop fan is loud
  - how much should I tip in Japan
  - write a birthday message for my aunt
  - what is the tallest mountain in Africa
  - how do I remove rust from a bike chain
  - help me make a monthly budget
  - write a review of the hotel we stayed at
  - what style of sofa suits a small room
  - plan my sister's baby shower
  - I think I caught a stomach bug
  - how do I study for a chemistry test
  - what caused the conflict in the Balkans
  - how do I release tension in my shoulders
  - clean the oven without chemicals
  - what should I wear to a funeral
  - write a bedtime story about a fox
  - suggest a film for tonight
  - how long does a container ship take to cross the Atlantic
  - the washing machine will not drain
  - how cold does it get on Mars
  - give me a riddle
  - how do I train for a half marathon
  - where is the nearest branch of my bank
  - when did the Berlin wall fall
  - can I upgrade my seat on the flight
  - how does the oil pipeline in Alaska work
  - what do I do about airport security with a baby
  - why does my cat knead blankets
  - what can I cook with leftover rice
  - what should I see in Kyoto
  - my internet is slow in the evening
  - how do I ask for a day off
  - write a toast for my brother's wedding
  - how deep is the Pacific
  - what does a python eat
  - is it better to rent or buy a flat
  - review a concert
  - review the wine list
  - test my hearing
  - plan a funeral
  - teach a child to read
  - style my beard
  - release a butterfly
  - a conflict at school
  - upgrade the kitchen
  - check my tyres
  - ship my piano
  - merge two families
  - clean my boots
  - a tour of the castle
  - profile of a tennis player
  - a record for the long jump
  - resume jogging
  - security for my garden shed
  - a message in a bottle
  - my body image
