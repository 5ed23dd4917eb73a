from casekin.cli import main

main()
