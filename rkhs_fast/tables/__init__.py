"""Tables with named columns of numbers and text, and the jobs that take them.

Data flows one way: `reading` turns files into tables of cells, `features` turns tables into
matrices through a schema, and a job such as `compare` calls the rest of the library.
"""
