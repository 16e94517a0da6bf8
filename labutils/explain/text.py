from labutils.explain.explanation import format_explanation  # TRANSITION: the whole file

explanation = format_explanation
