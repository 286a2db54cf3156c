# Model-labelled requests for the published skills in ../shared/prose, written before any was matched.
# Each of a group's `skills` is right for each of its `tasks`.
# The matcher is tuned on the first half of each list. Do not tune it on the second half.
groups:
  - skills: [systematic-debugging, debugging-and-error-recovery, diagnosing-bugs, bug-reproduction-brief]
    tasks:
      - the signup spec fails on main, what is going on
      - I get a TypeError when I save a draft
      - the cron job silently stopped working
      - help me debug the websocket reconnect
      - fix the bug where dates are off by one
      - the build broke after I pulled
      - why is the invoice test failing
      - the app crashes when the list is empty
      - this endpoint returns a 500 and I can't see why
      - debug the flaky upload test
      - something is broken in the password reset flow
      - find the root cause of this stack trace
  - skills: [code-review-and-quality, code-review, requesting-code-review]
    tasks:
      - review my branch
      - can you check this PR for problems
      - read through my changes and tell me what is wrong
      - is this diff ready to merge
      - review the code I just wrote
      - review PR 482
      - give me feedback on this patch
      - do a quick review before I merge
      - go over the staged diff
      - critique my pull request
  - skills: [receiving-code-review]
    tasks:
      - address the reviewer's comments
      - I got feedback on my PR and I am not sure it is right
      - work through the review feedback from Dana
      - the reviewer suggested some changes, handle them
  - skills: [tdd, test-driven-development]
    tasks:
      - start with a failing test for the coupon logic
      - TDD the slug generator
      - add the refund feature, tests before code
      - write unit tests for the tax calculator
      - do this test-first
      - red, green, refactor the date parser
      - write a test for the shipping rule and then make it pass
      - add tests for the cart module
  - skills: [performance-optimization, diagnosing-bugs]
    tasks:
      - the dashboard is really slow
      - make the product list render faster
      - the API takes 3 seconds to respond, fix that
      - our LCP got worse after the last deploy
      - speed up the home page
      - the search screen lags when I type
      - profile this and cut the load time
      - optimize the slow orders query
  - skills: [security-and-hardening]
    tasks:
      - is this endpoint open to SQL injection
      - harden the file upload
      - check the session handling for security problems
      - make sure we store passwords safely
      - audit the auth middleware for vulnerabilities
      - sanitize the user input in the comment form
  - skills: [code-simplification, request-refactor-plan, improve-codebase-architecture]
    tasks:
      - this class is too complicated, simplify it
      - refactor the payment handler
      - make this code easier to read
      - clean up these nested ifs
      - reduce the complexity of the router
      - refactor this without changing behaviour
  - skills: [api-and-interface-design, design-an-interface, codebase-design]
    tasks:
      - design the endpoints for a booking service
      - what should the public interface of this module look like
      - how should we version and retire old API routes
      - sketch a GraphQL API for comments
      - add a REST endpoint for orders
      - change the API without breaking existing clients
  - skills: [ci-cd-and-automation]
    tasks:
      - run lint and tests on every pull request
      - set up a CI pipeline
      - add a GitHub Actions workflow that builds the app
      - automate deploys to staging
  - skills: [shipping-and-launch, github-release]
    tasks:
      - we go live on Monday, what do we need to check
      - release version 2.1
      - prepare the production rollout
      - get this ready to ship
      - publish a new release next week
      - deploy this to production with a rollback plan
  - skills: [documentation-and-adrs, create-architectural-decision-record]
    tasks:
      - write an ADR for switching to Postgres
      - document how the sync engine works
      - write down why we picked Kafka
      - update the docs for the new API
  - skills: [frontend-ui-engineering, premium-frontend-ui]
    tasks:
      - build a settings page with a sidebar
      - make a reusable modal component
      - the layout should be responsive on phones
      - polish the UI of the pricing page
  - skills: [browser-testing-with-devtools, playwright-explore-website]
    tasks:
      - check the page in a browser for console errors
      - inspect the network requests on the login page
      - see if the menu really works in Chrome
      - look at the DOM and tell me why the button is hidden
  - skills: [brainstorming, idea-refine]
    tasks:
      - brainstorm ways to do offline sync
      - I have a rough idea for a referral feature
      - let's explore some ideas for the search UX
      - help me refine this idea
  - skills: [writing-plans, to-tickets, wayfinder, incremental-implementation]
    tasks:
      - write a plan for the notifications feature
      - split this spec into tickets
      - turn these requirements into steps
      - break the migration work into small tasks
  - skills: [spec-driven-development, to-spec]
    tasks:
      - write a spec for team invites
      - the requirements are vague, pin them down first
      - turn what we discussed into a spec
      - draft a specification for the export feature
  - skills: [executing-plans, implement]
    tasks: [execute the plan in docs/plan.md, implement the tickets we wrote]
  - skills: [resolving-merge-conflicts]
    tasks:
      - fix the conflicts from merging main
      - the rebase is stuck on a conflict
      - git merge left conflict markers everywhere
      - resolve the conflict in package.json
  - skills: [using-git-worktrees]
    tasks: [work on this in a separate worktree, set up an isolated workspace for the hotfix]
  - skills: [finishing-a-development-branch]
    tasks: ["the feature is done, wrap up the branch", "all tests pass, merge it or open a PR"]
  - skills: [verification-before-completion]
    tasks: [verify that it works before you say it is done, prove that it is fixed before committing]
  - skills: [commit-message-storyteller, gitmoji]
    tasks: [write a commit message, commit this with a good message]
  - skills: [github-issues, qa, triage]
    tasks:
      - file an issue for this bug
      - triage the new issues
      - open a GitHub issue about the broken link
      - label and sort the incoming bug reports
  - skills: [handoff, claude-handoff]
    tasks: [write a handoff for the next session, hand this over to another agent]
  - skills: [grill-me, grilling, batch-grill-me, grill-with-docs]
    tasks: [poke holes in my plan, grill me on this design]
  - skills: [prototype]
    tasks: [knock up a quick prototype of the editor, make a throwaway version to see if it feels right]
  - skills: [writing-skills, writing-great-skills]
    tasks: [create a skill for our deploy process, improve this skill's wording]
  - skills: [setup-pre-commit]
    tasks: [add a pre-commit hook that runs prettier, run the linter before each commit]
  - skills: [domain-modeling, ubiquitous-language]
    tasks: [make a glossary of our domain terms, model the billing domain]
  - skills: [dispatching-parallel-agents]
    tasks: [do these three tasks in parallel, fan this out to several agents]
  - skills: [edit-article]
    tasks: [tighten the prose in my blog post, edit this article draft]
  - skills: [drawio, draw-io-diagram-generator]
    tasks: [draw a diagram of the services, make a draw.io flowchart of checkout]
  - skills: [aws-cost-optimize]
    tasks: [our AWS bill is too high, cut our cloud costs]
  - skills: [aws-cloudwatch-investigation, aws-resource-health-diagnose]
    tasks: [a CloudWatch alarm is firing, why is my AWS Lambda unhealthy]
  - skills: [flowstudio-power-automate-debug]
    tasks: [my Power Automate flow keeps failing, debug this Power Automate run]
  - skills: [power-bi-dax-optimization, power-bi-performance-troubleshooting]
    tasks: [this DAX measure is slow, my Power BI report takes forever to load]
  - skills: [playwright-generate-test]
    tasks: [write a Playwright test for signup, generate an e2e test with Playwright]
  - skills: [java-junit]
    tasks: [write JUnit tests for this service, add a parameterized test to this Java class]
  - skills: [terraform-azurerm-set-diff-analyzer]
    tasks: [terraform plan shows changes that I did not make, is this azurerm diff a false positive]
  - skills: [qdrant-search-quality]
    tasks: [Qdrant returns irrelevant results, our vector search results are bad]
  - skills: [codeql]
    tasks: [set up CodeQL, turn on code scanning for this repo]
  - skills: [ssma-console]
    tasks: [migrate our Oracle schema to SQL Server, run an SSMA assessment]

# Remarks that name a skill's subject, and ask for nothing that the skill does.
remarks:
  - the release went fine last week
  - thanks for the review
  - I already fixed that bug
  - the tests are passing now
  - our security team is on holiday
  - that refactor was a good call
  - the merge conflicts are gone
  - I liked the brainstorming session
  - Sam wrote the spec last year
  - we did the code review this morning
  - performance is fine for now
  - the prototype impressed the client
  - my manager loves TDD
  - the CI pipeline finished
  - nice commit message
  - debugging that took me all day
  - the launch was a success
  - that review was helpful
  - the bug turned out to be a typo
  - the docs look great now
  - we had a security audit in March
  - the refactoring is finished
  - I resolved the merge conflict myself
  - that was a good brainstorm
  - the spec was approved
  - code review is slow at my company
  - the page loads quickly now
  - I threw the prototype away
  - I learned TDD at university
  - the deploy worked
  - good handoff, thanks
  - the triage meeting was cancelled
