from labutils.explain.explanation import Explanation as Explanation  # TRANSITION: the whole file
from labutils.explain.explanation import explain_log, explain_text

explain, of_text = explain_log, explain_text
