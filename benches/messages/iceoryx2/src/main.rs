//! `peer stream|echo SIZE DEPTH COUNT`: the work of `../channels.cpp`, through iceoryx2.
//!
//! A stream's subscriber polls, which is iceoryx2's fastest form. An echo's blocks on an event.

use std::process::{self, Command};
use std::time::Instant;
use std::{env, hint};

use iceoryx2::port::listener::Listener;
use iceoryx2::port::notifier::Notifier;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{event, publish_subscribe};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One direction.
struct Channel {
    messages: publish_subscribe::PortFactory<ipc::Service, [u64], ()>,
    events: event::PortFactory<ipc::Service>,
}

struct Sender(Publisher<ipc::Service, [u64], ()>, Option<Notifier<ipc::Service>>, usize);
struct Receiver(Subscriber<ipc::Service, [u64], ()>, Option<Listener<ipc::Service>>);

impl Channel {
    fn open(node: &Node<ipc::Service>, name: &str, depth: usize) -> Result<Self> {
        let name = ServiceName::new(name)?;
        let messages = node
            .service_builder(&name)
            .publish_subscribe::<[u64]>()
            .payload_alignment(Alignment::new(64).ok_or("no alignment")?)
            .max_publishers(1)
            .max_subscribers(1)
            .history_size(0)
            .enable_safe_overflow(false)
            .subscriber_max_buffer_size(depth)
            .open_or_create()?;
        Ok(Self { messages, events: node.service_builder(&name).event().open_or_create()? })
    }

    fn receiver(&self, blocks: bool) -> Result<Receiver> {
        let listener = blocks.then(|| self.events.listener_builder().create()).transpose()?;
        Ok(Receiver(self.messages.subscriber_builder().create()?, listener))
    }

    fn sender(&self, blocks: bool, size: usize) -> Result<Sender> {
        while self.messages.dynamic_config().number_of_subscribers() == 0 {
            std::thread::yield_now();
        }
        let publisher = self
            .messages
            .publisher_builder()
            .initial_max_slice_len(size / 8)
            .backpressure_strategy(BackpressureStrategy::RetryUntilDelivered)
            .create()?;
        let notifier = blocks.then(|| self.events.notifier_builder().create()).transpose()?;
        Ok(Sender(publisher, notifier, size / 8))
    }
}

impl Sender {
    fn send(&self, number: u64) -> Result<()> {
        // It gives the number of subscribers that it has reached.
        while self.0.loan_slice_uninit(self.2)?.write_from_fn(|_| number).send()? == 0 {}
        self.1.as_ref().map(Notifier::notify).transpose()?;
        Ok(())
    }
}

impl Receiver {
    fn receive(&self, number: u64) -> Result<()> {
        loop {
            if let Some(sample) = self.0.receive()? {
                assert_eq!(
                    sample.iter().step_by(8).fold(0, |wrong, word| wrong | word ^ number),
                    0
                );
                return Ok(());
            }
            match &self.1 {
                Some(listener) => _ = listener.blocking_wait(|_| ())?,
                None => hint::spin_loop(),
            }
        }
    }
}

fn main() -> Result<()> {
    set_log_level(LogLevel::Error);
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [work, size, depth, count, parent @ ..] = &arguments[..] else {
        return Err("it needs four arguments".into());
    };
    let (is_echo, size, count) = (work == "echo", size.parse()?, count.parse::<u64>()?);
    let id = parent.first().cloned().unwrap_or(process::id().to_string());
    // Its files go in the current folder, and its shared memory has a prefix that the suite clears.
    let mut config = Config::default();
    config.global.set_root_path(&Path::new(env::current_dir()?.as_os_str().as_encoded_bytes())?);
    config.global.prefix = FileName::new(b"mapmoor-bench-iox2-")?;
    let node = NodeBuilder::new().config(&config).create::<ipc::Service>()?;
    let there = Channel::open(&node, &format!("there-{id}"), depth.parse()?)?;
    let back = Channel::open(&node, &format!("back-{id}"), depth.parse()?)?;

    if !parent.is_empty() {
        let (receiver, sender) = (there.receiver(is_echo)?, back.sender(is_echo, size)?);
        // The first message says that both ends are connected.
        receiver.receive(u64::MAX)?;
        for number in 0..2 * count {
            if is_echo {
                receiver.receive(number)?;
            }
            sender.send(number)?;
        }
        // The parent says when it has read everything.
        return receiver.receive(2 * count);
    }
    let receiver = back.receiver(is_echo)?;
    let mut child = Command::new(env::current_exe()?).args(&arguments).arg(id).spawn()?;
    let (sender, mut start) = (there.sender(is_echo, size)?, Instant::now());
    sender.send(u64::MAX)?;
    for number in 0..2 * count {
        if number == count {
            start = Instant::now();
        }
        if is_echo {
            sender.send(number)?;
        }
        receiver.receive(number)?;
    }
    let time = start.elapsed();
    sender.send(2 * count)?;
    assert!(child.wait()?.success());
    println!("{}", time.as_secs_f64() * 1e6 / count as f64);
    Ok(())
}
