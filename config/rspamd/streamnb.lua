-- rspamd: add streamnb's score as the symbol STREAMNB. See docs/mail-servers.md.
-- rspamd's own spamassassin scanner drops negative scores, and cannot parse streamnb's header.

local logger = require 'rspamd_logger'
local tcp = require 'rspamd_tcp'

local HOST, PORT, TIMEOUT_SECONDS = '127.0.0.1', 7830, 5

local function user_line(task)
  local recipients = task:get_recipients('smtp') or {}
  local user = #recipients == 1 and recipients[1].addr or ''
  return user:find('^[^%c%s]+$') and 'User: ' .. user .. '\r\n' or ''
end

local function check(task)
  local function on_reply(failure, reply)
    local score = not failure and tonumber(tostring(reply):match('\nSpam: %a+ ; (%S+) /') or '')
    if not score then
      logger.errx(task, 'streamnb gave no score: %s', failure or tostring(reply):match('[^\r\n]*'))
    elseif score ~= 0 then -- 0.0 also means untrained, or not scanned.
      local share = math.max(-0.5, math.min(1, score / 10))
      task:insert_result('STREAMNB', share, string.format('%.1f', score))
    end
  end

  local mail = task:get_content()
  local head = 'CHECK SPAMC/1.5\r\n' .. user_line(task) .. 'Content-length: ' .. #mail .. '\r\n\r\n'
  tcp.request {
    task = task, host = HOST, port = PORT, timeout = TIMEOUT_SECONDS,
    data = { head, mail }, stop_pattern = '\r\n\r\n', callback = on_reply,
  }
end

rspamd_config:register_symbol {
  name = 'STREAMNB', callback = check, score = 4, group = 'streamnb',
  description = "streamnb's score",
}
