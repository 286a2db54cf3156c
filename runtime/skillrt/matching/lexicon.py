"""The matcher's word lists. They are stemmed, so any inflection is valid."""

# English, then the most frequent words of Spanish, Portuguese, French, German and Italian.
STOP_WORDS = """
    a about above across after again against all almost along already also although always am among
    an and another any anybody anyone anything are aren around as at be because been before being
    below between both but by can cannot could couldn did didn do does doesn doing don done down
    during e eg each either else etc even ever every everything few for from further g get gets
    getting give go goes going got had has have having he hello her here hers hey hi him his how
    however i ie if in into is isn it its itself just kindly let lets like ll many may maybe me
    might mine more most much must my myself need needed needs no nor not now of off often on once
    one only onto or other others our ours out over own per please quite rather re really s same
    shall she should since so some someone something such sure t than thank thanks that the their
    theirs them then there these they thing things this those though through thus to too toward
    towards under until up upon us use used uses using ve very via want wanted wants was we well
    were what whatever when whenever where whether which while who whom whose why will wish with
    within without won would yes yet you your yours d m al con de del el en es esta este la las los
    para pero por que se su sus un una y ao aos com da das dos em na nao nas nos o os ou um uma au
    aux avec ce ces dans des du est et je l le les mon pas pour qui sur une auf aus das dem den der
    die ein eine einen fur ich im ist mit nicht oder und von zu zum zur che della di gli il
"""

# Words that occur in any subject. They affect the order of matches, but never cause a match.
COMMON_WORDS = """
    ability able access accurate action active actual add additional advanced advice agent ai allow
    amount answer app application apply approach appropriate area ask assist assistant automatic
    available back bad base basic begin best better big bring build call capability case certain
    change check choose claude clean clear close come command common complete complex comprehensive
    consider contain content context continue correct cover create current custom data day deep
    define describe detail determine develop different direct discover easy effective efficient
    enable end enhance ensure entire essential example exist expect experience expert explain
    explore fast feature feel file final find first fix focus follow form format full general
    generate given good great guidance guide handle hard help helper high hour idea identify
    implement important improve include information input insight instruction interest item keep
    key kind know large last late latest learn least leave level life line list little local long
    look lot low main maintain make manage master matter mean mention method minute modern month
    move multiple name near new next note number obtain offer old open option order output overview
    part particular pattern people perform person place plugin point popular possible power
    practice prefer prepare present pro problem process produce professional project proper provide
    purpose put question quick range read ready real receive recent recommend regard relate
    relevant remove request require resource result return right rule run save say second see
    select send set setup several share short show simple single skill small solution source
    special specific standard start state step stop suggest suitable support system take task tell
    term think three time tip today tomorrow tonight tool toolkit top topic trigger try turn two
    type understand update user utility value various view way week whole wide word work workflow
    world write year yesterday monday tuesday wednesday thursday friday saturday sunday
"""

# Words in a skill's name that do not identify its subject: `react-performance` is about React.
GENERIC_WORDS = """
    analyze architect architecture async audit boilerplate builder checker class code coding
    component concurrency config configuration convention debug dependency design dev developer
    development doc engineer error fixture formatter framework function generator guideline hook
    idiom idiomatic integration library lint linter logging migration mock model module
    optimization optimize optimizer package performance programming quality query refactor review
    reviewer route router safety scaffold schema script senior service specialist structure style
    styling template test tuning typing upgrade
"""

# Words that say that a text is about software, so that its `rust` or `flask` is a technology.
SOFTWARE_WORDS = """
    api app async backend binary browser bug chart checkout cli cluster code codebase compile
    compiler component concurrency crate database debug dependency deploy deployment e2e endpoint
    framework frontend function goroutine hook idiomatic library lint linter microservice
    middleware migration module package payment pointer program programming refactor repo
    repository runtime schema script sdk server service struct test webhook
"""

# Standards and methods. They are capitalized, but are not product names.
STANDARD_WORDS = """
    adr aria asvs bdd ccpa cis csp cve cvss cwe dast ddd dora iso mitre nist rest rfc sast sbom
    semver slsa soc soc2 solid sox stride tdd tls
"""

# Spellings of one word. The first is canonical.
ALIASES = """
    authentication=auth=authn, authorization=authz, accessibility=a11y, internationalization=i18n,
    localization=l10n, database=db=dbs, documentation=docs=doc, repository=repo=repos,
    configuration=config=configs, application=app=apps, performance=perf, dependency=deps,
    specification=spec=specs, environment=env, vulnerability=vuln=vulns, api=apis,
    analyze=analysis, frontend=front end, backend=back end, e2e=end to end,
    pr=prs=pull request=pull requests, ci=continuous integration, tdd=test driven,
    ml=machine learning, ai=artificial intelligence, ui=uis=user interface=user interfaces,
    ux=user experience, cli=command line, seo=search engine optimization,
    iac=infrastructure as code, login=log in=sign in=signin, email=e mail, ecommerce=e commerce,
    website=web site, regex=regexp=regular expression, changelog=change log,
    xss=cross site scripting, rag=retrieval augmented generation, statistics=stats,
    mathematics=math=maths, information=info, review=look over=go over=check over,
    debug=figure out why=find out why=work out why=track down, cleanup=clean up=tidy up
"""

# A word matches the others on its line, at a fraction of its own weight.
RELATED_WORDS = """
    bug debug crash defect traceback troubleshoot diagnose exception fail failure
    slow performance latency profiling bottleneck speed optimize
    security vulnerability exploit cve xss csrf injection pentest
    authentication login password sso credential authorization
    secret credential password leak
    deploy deployment release rollout ship
    changelog release
    monitoring observability alert metrics telemetry
    incident outage postmortem oncall
    container containerize docker
    documentation readme docstring manual
    refactor cleanup simplify restructure
    test coverage tdd flaky
    database sql
    payment billing checkout invoice subscription refund
    chart plot graph visualize diagram dashboard
    image photo picture screenshot
    video clip movie
    audio speech voice sound
    slides presentation deck pptx
    spreadsheet excel workbook csv
    translate translation localization internationalization
    summarize summary digest recap
    scrape crawl scraper crawler
    website webpage site web
    email inbox mail
    paper article publication literature
    accessibility wcag aria
    commit git branch rebase
    review diff pr patch
    diff change
"""
