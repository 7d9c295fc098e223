// A customer on the npm package smpp. It sends two messages, and prints their receipts and the handset's answer.
const smpp = require('smpp');

setTimeout(() => process.exit(1), 30_000).unref();
const link = smpp.connect({ host: '127.0.0.1', port: Number(process.argv[2]) });
/** @type {Set<string>} */
const ids = new Set();
let awaited = 3;

link.bind_transceiver({ system_id: 'bakery', password: 'rye4321' }, () => {
  const common = { source_addr: '4000', destination_addr: '999001', registered_delivery: 1 };
  for (const content of [{ short_message: 'ready?' }, { message_payload: 'Ж'.repeat(71) }]) {
    link.submit_sm({ ...common, ...content }, (/** @type {smpp.PDU} */ pdu) => ids.add(pdu.message_id));
  }
});

link.on('deliver_sm', (/** @type {smpp.PDU} */ pdu) => {
  link.send(pdu.response());
  /** @type {string} */
  const text = pdu.short_message.message;
  const isReceipt = pdu.esm_class === 4 && ids.delete(pdu.receipted_message_id);
  console.log(isReceipt ? `receipt ${/stat:(\S+)/.exec(text)[1]} ${pdu.message_state}` : `message ${text}`);
  if (--awaited > 0) return;
  link.unbind((/** @type {smpp.PDU} */ response) => {
    console.log(`unbound ${response.command_status}`);
    link.close();
  });
});
