from labutils.cli import main

main(prog_name="labutils")
