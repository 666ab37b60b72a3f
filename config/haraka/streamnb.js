// A Haraka plugin: tag each mail with streamnb's verdict. See docs/mail-servers.md.
// Haraka's own spamassassin plugin copies only X-Spam fields, and leaves forged ones in.

const net = require('node:net')

const HOST = '127.0.0.1'
const PORT = 7830
const TIMEOUT_SECONDS = 10
const SHADOW = false // Beside an old filter, the X-Spam fields are that filter's.

const FORGED = SHADOW ? /^x-streamnb-/i : /^x-(streamnb|spam)-/i
// streamnb puts its fields first, on a line each, and its verdict last.
const OURS = /^(X-Spam-.*\r\n)*X-Streamnb-Verdict:.*/m

exports.hook_data_post = function (next, connection) {
  const mail = connection.transaction
  for (const name of mail.header.lines().map((line) => line.split(':')[0])) {
    if (FORGED.test(name)) mail.remove_header(name)
  }
  if (connection.notes.auth_user) return next()

  const recipient = mail.rcpt_to.length === 1 ? `${mail.rcpt_to[0].user}@${mail.rcpt_to[0].host}` : ''
  const user = /^[\w.+-]+@[\w.-]+$/.test(recipient) ? recipient : 'nobody'
  const server = net.connect(PORT, HOST)
  let reply = ''
  server.setEncoding('latin1')
  server.setTimeout(TIMEOUT_SECONDS * 1000, () => server.destroy(new Error('timed out')))
  server.on('connect', () => {
    if (connection.transaction !== mail) return server.destroy() // The client has gone.
    server.write(`HEADERS SPAMC/1.5\r\nUser: ${user}\r\n\r\n`)
    mail.message_stream.pipe(server)
  })
  server.on('data', (text) => (reply += text))
  server.on('error', (error) => connection.logerror(this, `The mail passes: ${error.message}`))
  server.on('close', () => {
    for (const field of reply.match(OURS)?.[0].split('\r\n').reverse() ?? []) {
      const [, name, value] = field.match(/^(.*?): ?(.*)/)
      if (FORGED.test(name)) mail.add_leading_header(name, value)
    }
    next()
  })
}
