-- count.lua: raise the number of partitions to at least ARGV[1]. Run it on partition 0.
-- It has no `#!lua` line, so a Redis that refuses writes still answers when there is none to make.
-- Result  the number of partitions
return count_partitions(tonumber(ARGV[1]))
