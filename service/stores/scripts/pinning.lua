-- Starts the scripts that look at all of `pins`. It maps "name header" to a window's header,
-- "name draft" to the draft that holds its chunks, and "draft 0", "draft 1"... to those.
-- Format 1 has no drafts: "name 0" is a chunk.

-- The count of pinned windows, the owners of their chunks, and every chunk's field by its owner.
local function survey()
  local windows, pinned, chunks = 0, {}, {}
  for _, field in ipairs(redis.call('HKEYS', pins)) do
    local owner, part = string.match(field, '^(.*) (%w+)$')
    if part == 'header' then
      windows, pinned[redis.call('HGET', pins, owner .. ' draft') or owner] = windows + 1, true
    elseif part ~= 'draft' then
      chunks[owner] = chunks[owner] or {}
      table.insert(chunks[owner], field)
    end
  end
  return windows, pinned, chunks
end

