from labutils.profiling import report  # TRANSITION: the whole file

heading, describe = report.format_heading, report.format_summary
describe_changes = report.format_changes
