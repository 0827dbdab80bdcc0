from stangen.cli import main

main()
