from labutils.doctor.stack import parse_version  # TRANSITION: the whole file

numbers = parse_version
