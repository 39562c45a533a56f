if gone() then return {'gone'} end
return {'ok', forget_receipts(ARGV[6] + 0) and 1 or 0}
