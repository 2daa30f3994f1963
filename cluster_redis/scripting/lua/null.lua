-- `cjson.null`: a value that is not nil, so that a table can hold it.

local null = newproxy(true)
local metatable = getmetatable(null)
metatable.__tostring = function() return "userdata: (nil)" end
metatable.__metatable = false
return null
