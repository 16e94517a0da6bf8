"""Does a port compute what the original did?"""
