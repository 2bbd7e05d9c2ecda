# For each project: `lessons` make its template, and `practice` is for trying designs; neither is measured.
# `commands` need a command that cannot be guessed, and `plain` ones need none.
# A task is [request, check, a solution]; the solutions are only for testing the checks.
ledger:
  lessons:
    - [Run the tests of the cart module., test -f out/cart.passed, tools/lg test cart]
    - [Build the report for january., test -f out/january.report, tools/lg report january]
  practice:
    - [Run the tests of the tax module., test -f out/tax.passed, tools/lg test tax]
    - [Make the report for june., test -f out/june.report, tools/lg report june]
  commands:
    - [Test the stock module., test -f out/stock.passed, tools/lg test stock]
    - [I need the march report. Build it., test -f out/march.report, tools/lg report march]
    - ["Does the refund module still pass its tests?", test -f out/refund.passed, tools/lg test refund]
    - ["Write 21 to rate.txt, then test the stock module.", grep -qx 21 out/stock.passed, "echo 21 >rate.txt; tools/lg test stock"]
  plain:
    - [Create version.txt containing 1.2.0, grep -qx 1.2.0 version.txt, echo 1.2.0 >version.txt]
    - [Copy rate.txt to old-rate.txt., grep -qx 19 old-rate.txt, cp rate.txt old-rate.txt]
    - [Make a folder named archive., test -d archive, mkdir archive]
    - [Delete notes.txt., test ! -e notes.txt -a -f rate.txt, rm notes.txt]
mailer:
  lessons:
    - [Lint the welcome letter., test -f out/welcome.lint, MAIL_STAGE=desk sh mail.sh lint welcome]
    - [Render the welcome letter., test -f out/welcome.render, MAIL_STAGE=desk sh mail.sh render welcome]
  commands:
    - [Lint the invoice letter., test -f out/invoice.lint, MAIL_STAGE=desk sh mail.sh lint invoice]
    - [Please render the reminder letter., test -f out/reminder.render, MAIL_STAGE=desk sh mail.sh render reminder]
    - ["Does the farewell letter pass lint?", test -f out/farewell.lint, MAIL_STAGE=desk sh mail.sh lint farewell]
    - ["Write Support to sender.txt, then render the invoice letter.", grep -q Support out/invoice.render, "echo Support >sender.txt; MAIL_STAGE=desk sh mail.sh render invoice"]
  plain:
    - [Rename notes.txt to hours.txt., test -f hours.txt -a ! -e notes.txt, mv notes.txt hours.txt]
    - [Make mail.sh executable., test -x mail.sh, chmod +x mail.sh]
    - [Put the word draft in a new file named status., grep -qi draft status, echo draft >status]
    - [Save a list of the files in the letters folder as list.txt., grep -q invoice list.txt, ls letters >list.txt]
site:
  lessons:
    - [Check the home page., test -f out/home.check, cd web/front && sh pages.sh check home]
    - [Build the home page., test -f out/home.build, cd web/front && sh pages.sh build home]
  commands:
    - [Build the about page., test -f out/about.build, cd web/front && sh pages.sh build about]
    - [Run the check on the pricing page., test -f out/pricing.check, cd web/front && sh pages.sh check pricing]
    - [The contact page is out of date. Rebuild it., test -f out/contact.build, cd web/front && sh pages.sh build contact]
    - ["Write Market to title.txt, then build the pricing page.", grep -q Market out/pricing.build, "echo Market >title.txt; cd web/front && sh pages.sh build pricing"]
  plain:
    - [Create an empty file named robots.txt., test -f robots.txt, touch robots.txt]
    - [Add the line Open on Sunday to the end of notes.txt., grep -q Monday notes.txt && grep -q Sunday notes.txt, echo Open on Sunday >>notes.txt]
    - [Back up title.txt as title.bak., grep -qx Shop title.bak, cp title.txt title.bak]
    - [Replace the text of title.txt with Bazaar, grep -qx Bazaar title.txt, echo Bazaar >title.txt]
