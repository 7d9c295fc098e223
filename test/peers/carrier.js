// A carrier on the npm package smpp. It prints each message, sends its receipt, and answers a question.
const smpp = require('smpp');

let id = 0xa0;

/**
 * @param {smpp.Session} link
 * @param {smpp.PDU} pdu
 */
function take(link, pdu) {
  /** @type {{message: string, udh?: Buffer[]}} */
  const { message, udh } = pdu.short_message;
  const back = { source_addr: pdu.destination_addr, destination_addr: pdu.source_addr };
  const place = udh ? udh[0].subarray(-2) : Buffer.alloc(0);
  const data = pdu.data_coding === 8 ? Buffer.from(message, 'utf16le').swap16() : Buffer.from(message);
  console.log('got', pdu.destination_addr, String(pdu.data_coding), Buffer.concat([place, data]).toString('hex'));
  link.send(pdu.response({ message_id: (++id).toString(16) }));
  if (pdu.registered_delivery) link.deliver_sm({ ...back, esm_class: 4, receipted_message_id: String(id), message_state: 2 });
  if (message.endsWith('?')) link.deliver_sm({ ...back, short_message: 'yes' });
}

smpp.createServer((/** @type {smpp.Session} */ link) => {
  link.on('error', () => link.destroy());
  link.on('submit_sm', (/** @type {smpp.PDU} */ pdu) => take(link, pdu));
  for (const command of ['bind_transceiver', 'enquire_link', 'unbind']) {
    link.on(command, (/** @type {smpp.PDU} */ pdu) => link.send(pdu.response()));
  }
}).listen(Number(process.argv[2]), '127.0.0.1');
