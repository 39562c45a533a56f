-- Empties the log's first node, which may hold entries that have been trimmed.
if gone() then return {'gone'} end
even_if_full()
move_neighbours('XRANGE', '-', '+', 0)
return {'ok'}
