"""The parts of a series that an operation can name, such as its trend. Each knows how to be scaled."""
