# Sidekiq's job (see body.py) and, when run as `ruby sidekiq_app.rb MANNER COUNT`, its producer (see produce.py).
require "sidekiq"
require "net/http" if ENV.key?("BENCH_HTTP_URL")

REDIS = {url: ENV.fetch("BENCH_URL")}
LEVEL = ENV.fetch("BENCH_LOG_LEVEL") == "info" ? Logger::INFO : Logger::WARN
if Sidekiq::VERSION.start_with?("6.")
  Redis.silence_deprecations = true # else this pair of versions warns on every push
  Sidekiq.redis = {**REDIS, driver: :hiredis}
else
  Sidekiq.default_configuration.redis = REDIS # Debian has no hiredis driver for this version.
end
Sidekiq.logger.level = LEVEL

def clock(kind = Process::CLOCK_MONOTONIC) = Process.clock_gettime(kind)

class Work
  include Sidekiq::Worker
  TALLY = File.open(ENV.fetch("BENCH_TALLY"), "ab")
  WAIT = Float(ENV.fetch("BENCH_WAIT"))

  def noop(_) = TALLY.syswrite(".")

  def burn(argument)
    deadline = clock(Process::CLOCK_THREAD_CPUTIME_ID) + 0.001
    nil while clock(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
    noop(argument)
  end

  def nap(argument)
    sleep WAIT
    noop(argument)
  end

  def fetch(argument)
    Thread.current[:http] ||= URI(ENV.fetch("BENCH_HTTP_URL")).then { |url| Net::HTTP.start(url.host, url.port) }
    Thread.current[:http].get("/").value
    noop(argument)
  end

  def stamp(since) = TALLY.syswrite([clock - since].pack("d"))

  alias_method :perform, ENV.fetch("BENCH_BODY")
end

if $PROGRAM_NAME == __FILE__
  count = Integer(ARGV[1])
  began = clock
  case ARGV[0]
  when "singly" then count.times { |n| Work.perform_async(n) }
  when "bulk" then Work.perform_bulk(Array.new(count) { |n| [n] })
  when "trickle"
    count.times do |n|
      sleep 0.005 + n * 7 % 10 / 1000.0
      Work.perform_async(clock)
    end
  end
  puts clock - began
end
